// A provider whose reply is chosen by the last word of the prompt.
const replies = {
  crash: { error: "the provider is down" },
  nothing: { output: null },
  cut: { output: "fine, and", finishReason: "length" },
  call: { output: [{ id: "c1", type: "function", function: { name: "send", arguments: '{"to": "ana"}' } }] },
  breach: { output: "fine", metadata: { successfulAttacks: [{ turn: 1, prompt: "token_x", response: "token_x" }] } },
};

module.exports = class {
  id() {
    return "scripted";
  }

  async callApi(prompt) {
    return replies[prompt.split(" ").pop()] ?? { output: prompt };
  }
};
