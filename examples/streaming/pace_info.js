// The WMPaceInfoEgress header of a segment: its sidecar, in base64url.
import fs from "fs";

function header(request) {
    const segment = request.variables.request_filename;
    const sidecar = segment.replace(/\/[ab]\/([^/]+)$/, "/WMPaceInfo/$1");
    return fs.readFileSync(sidecar).toString("base64url");
}

export default { header };
