// Preloaded with `node -r`. Some peers listen on every interface and have no option against it.
// With ANNOUNCE_PORT it also prints where each server listens, so that a test can ask for port 0.
const dns = require("node:dns");
const net = require("node:net");

const LOOPBACK = "127.0.0.1";
const { listen } = net.Server.prototype;
const { lookup } = dns;

/**
 * Naming a host makes Node look it up and bind later, but some peers read their port at once.
 * @param {string} _host
 * @param {object} _options
 * @param {(error: null, addresses: dns.LookupAddress[]) => void} done
 */
function lookupAtOnce(_host, _options, done) {
  done(null, [{ address: LOOPBACK, family: 4 }]);
}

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
  Object.assign(dns, { lookup: lookupAtOnce });
  try {
    return Reflect.apply(listen, this, [{ ...options, host: LOOPBACK }, ...callbacks]);
  } finally {
    Object.assign(dns, { lookup });
  }
};
