// Keys for the links and buttons that name one. The pages work without this script.
let leaving = false;
addEventListener("pageshow", () => { leaving = false; });
// A second answer before the next page has come would replace the first.
addEventListener("submit", event => {
  if (leaving) event.preventDefault();
  leaving = true;
});

addEventListener("keydown", event => {
  // A key that is held down must not answer episodes that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select")) return;
  const key = event.key.toLowerCase();
  if (key === "e") {
    const folds = [...document.querySelectorAll("details")];
    const open = folds.some(fold => !fold.open);
    for (const fold of folds) fold.open = open;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === key);
  if (control) {
    event.preventDefault();
    control.click();
  }
});

addEventListener("DOMContentLoaded", () => {
  document.querySelector(".deciding")?.scrollIntoView({block: "center"});
  if (document.querySelector("#episodes")) sessionStorage.list = location.href;
  const back = document.querySelector("[data-returns]");
  if (back && sessionStorage.list) back.href = sessionStorage.list;
});
