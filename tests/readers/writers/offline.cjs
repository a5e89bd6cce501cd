// promptfoo posts one event even when its telemetry is off, so the tests take its means of connecting away.
globalThis.fetch = async () => {
  throw new Error("offline");
};
require("node:net").Socket.prototype.connect = () => {
  throw new Error("offline");
};
