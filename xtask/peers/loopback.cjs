// Preloaded with `node -r`. Some peers listen on every interface and have no option against it.
// It also prints where each server listens, so that a test can ask for port 0.
const net = require("node:net");

const listen = net.Server.prototype.listen;

/**
 * @this {net.Server}
 * @param {...any} args
 */
net.Server.prototype.listen = function (...args) {
  const [first] = args;
  const options = typeof first === "object" ? first : { port: Number(first) || 0 };
  const callbacks = args.filter((arg) => typeof arg === "function");
  this.once("listening", () => {
    const { port } = /** @type {net.AddressInfo} */ (this.address());
    if (process.env.ANNOUNCE_PORT) console.log(`listening on ${port}`);
  });
  return Reflect.apply(listen, this, [{ ...options, host: "127.0.0.1" }, ...callbacks]);
};
