// Speaks edlab's line protocol. Call your library in `operations`; add no check that it lacks.
import crypto from "node:crypto";
import readline from "node:readline";

const der = (prefix, bytes) => Buffer.concat([Buffer.from(prefix, "hex"), bytes]);
const reused = (make, held, key) => (bytes) => // Real callers keep their key objects.
  held?.equals(bytes) ? key : ([held, key] = [bytes, make(bytes)])[1];
const signerOf = reused((seed) => crypto.createPrivateKey(
  { key: der("302e020100300506032b657004220420", seed), format: "der", type: "pkcs8" }));
const verifierOf = reused((bytes) => crypto.createPublicKey(
  { key: { kty: "OKP", crv: "Ed25519", x: bytes.toString("base64url") }, format: "jwk" }));

const operations = {
  hello: () => "ok 1 verify sign version",
  version: () => `ok ${process.version}`,
  sign(seed, message) {
    const key = signerOf(seed);
    const publicKey = Buffer.from(key.export({ format: "jwk" }).x, "base64url");
    return `ok ${publicKey.toString("hex")} ${crypto.sign(null, message, key).toString("hex")}`;
  },
  verify: (publicKey, signature, message) =>
    crypto.verify(null, message, verifierOf(publicKey), signature) ? "ok" : "reject",
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const [operation, ...words] = line.split(" ");
  const fields = words.map((word) => Buffer.from(word.replace("-", ""), "hex"));
  try {
    console.log(operations[operation]?.(...fields) ?? "unsupported");
  } catch (error) {
    console.log(`error ${JSON.stringify(String(error))}`);
  }
}
