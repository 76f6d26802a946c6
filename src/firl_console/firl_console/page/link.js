// The socket to the console node. `state` holds the newest of each value that the node posts.
const RETRY = 1000; // ms
const PATIENCE = 30000; // ms for an answer

export class Link {
  state = {};
  open = false;
  #heard = performance.now();
  #socket;
  #waiting = new Map();
  #count = 0;
  #unpacking = Promise.resolve();

  // `on` has frame(changes), tile(column, row, base, planes), close() and refusal(message).
  constructor(on) {
    this.on = on;
    this.#connect();
  }

  // Seconds since the last frame.
  get silence() {
    return (performance.now() - this.#heard) / 1000;
  }

  // Resolves to the answer. Nothing is kept to be sent later.
  ask(command, patience = PATIENCE) {
    if (!this.open) return Promise.resolve({ ok: false, message: "there is no link to the robot" });
    const id = ++this.#count;
    this.#socket.send(JSON.stringify({ ...command, id, seen: this.state.stamp ?? 0 }));
    return new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      setTimeout(() => {
        this.#waiting.delete(id);
        resolve({ ok: false, message: "no answer has come" });
      }, patience);
    });
  }

  #connect() {
    const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => (this.open = true);
    socket.onmessage = ({ data }) => (typeof data === "string" ? this.#take(data) : this.#tile(data));
    socket.onclose = () => {
      this.open = false;
      this.on.close();
      setTimeout(() => this.#connect(), RETRY);
    };
  }

  #take(text) {
    const message = JSON.parse(text);
    if (!("reply" in message)) {
      this.#socket.send("seen");
      this.#heard = performance.now();
      Object.assign(this.state, message);
      this.on.frame(message);
    } else if (this.#waiting.has(message.reply)) {
      this.#waiting.get(message.reply)(message);
      this.#waiting.delete(message.reply);
    } else if (!message.ok) {
      this.on.refusal(message.message);
    }
  }

  #tile(buffer) {
    const map = this.state.map;
    const inflated = new Blob([buffer.slice(12)]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Response(inflated).arrayBuffer();
    this.#unpacking = Promise.allSettled([planes, this.#unpacking]).then(([{ value }]) => {
      if (map === this.state.map) this.on.tile(...new Int32Array(buffer, 0, 3), new Int16Array(value));
    });
  }
}
