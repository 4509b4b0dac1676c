// An EdgeWorker for a package with the edge layout. Bundle it with the watermarking module of
// akamai/edgeworkers-examples. Players open /<film>/wmt:<token>/index.m3u8.
import { TokenType, Watermarking } from "./media-delivery-watermarking.js";

const TOKEN = /\/wmt:([0-9a-f]+)(?=\/)/;
const FOR_THE_EDGE_ALONE = /\/(a|b|WMPaceInfo)\//i;
const checkers = new Map();

function checkerFor(work) {
  if (!checkers.has(work)) {
    // Left to itself, the module accepts a token that has expired, or that is for another film.
    const options = { tokenType: TokenType.CWT, ignoreExpiration: false, subject: work };
    checkers.set(work, new Watermarking(options));
  }
  return checkers.get(work);
}

export async function onClientRequest(request) {
  try {
    const token = request.path.match(TOKEN)[1];
    let path = request.path.replace(TOKEN, "");
    // Our names need no escapes, and one could hide a folder from the test for it.
    if (FOR_THE_EDGE_ALONE.test(path) || path.includes("%")) {
      throw new Error("not for players");
    }
    const checker = checkerFor(request.getVariable("PMUSER_WORK_ID"));
    const signingKey = request.getVariable("PMUSER_SIGNING_KEY");
    const { payload } = await checker.validateToken(token, [signingKey], "HS256");
    const at = path.lastIndexOf("/");
    if (path.startsWith("/video_segment_", at)) {
      // Segments are whole files, so the module is not told of any Range header.
      const patternKey = request.getVariable("PMUSER_PATTERN_KEY");
      const variant = await checker.getWMPathWithVariant(path, payload, patternKey);
      path = `${path.slice(0, at)}/${"ab"[variant]}${path.slice(at)}`;
    }
    request.route({ path });
  } catch (error) {
    request.respondWith(403, {}, "");
  }
}
