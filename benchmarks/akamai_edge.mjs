// As much of the EdgeWorkers runtime as stream_akamai.py needs: its built-in modules, and a server
// that calls onClientRequest. Its argument is the origin's address, and it prints its own port.
import { createServer } from "node:http";

const origin = process.argv[2];
const decoder = (encoding) => ({ decode: (text) => new Uint8Array(Buffer.from(text, encoding)) });

export const { crypto, TextEncoder, WritableStream } = globalThis;
export const base16 = decoder("hex");
export const base64url = decoder("base64url");
export const pem2ab = (pem) => decoder("base64").decode(pem.replace(/-----.*-----/g, "")).buffer;
export const logger = { log() {} };

export async function httpRequest(path) {
  const { ok, body, headers } = await fetch(origin + path);
  return { ok, body, getHeader: (name) => headers.get(name)?.split(", ") };
}

async function answer(worker, incoming, outgoing) {
  let path = incoming.url;
  await worker.onClientRequest({
    path,
    getVariable: (name) => process.env[name],
    route: (to) => (path = to.path),
    respondWith: (status, headers, body) => outgoing.writeHead(status, headers).end(body),
  });
  if (!outgoing.writableEnded) {
    const response = await fetch(origin + path);
    outgoing.statusCode = response.status;
    outgoing.end(Buffer.from(await response.arrayBuffer()));
  }
}

// The worker imports this file in turn, so it is loaded once this one has finished.
import("./main.js").then((worker) => {
  const server = createServer((incoming, outgoing) => answer(worker, incoming, outgoing));
  server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
});
