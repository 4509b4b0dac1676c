"""A viewer's stream plays in Chromium, with no script's help, and what it shows is traced."""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from base64 import b64decode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from itertools import chain
from pathlib import Path

import films
import numpy as np
import pytest
from PIL import Image

import leaktrace as lt

CHROMIUM = shutil.which("chromium")
SECONDS, RATE = 24, 5
# A busy machine drops frames, so the film is played again until most of them have been seen.
PAGE = """<video muted></video><canvas></canvas><script>
const video = document.querySelector("video"), canvas = document.querySelector("canvas");
const frames = {}, send = result => fetch("/", {method: "POST", body: JSON.stringify(result)});
function keep(_, shown) {
  canvas.width = video.videoWidth; canvas.height = video.videoHeight;
  canvas.getContext("2d").drawImage(video, 0, 0);
  frames[shown.mediaTime.toFixed(2)] = canvas.toDataURL("image/jpeg", 0.95);
  video.requestVideoFrameCallback(keep);
}
video.onerror = () => send({error: video.error.message});
video.onended = () => Object.keys(frames).length < %d ? video.play() : send(
  {frames, duration: video.duration, sound: video.webkitAudioDecodedByteCount});
if (!video.canPlayType("application/vnd.apple.mpegurl")) send({unable: true});
video.src = "%s";
video.playbackRate = 4;
video.requestVideoFrameCallback(keep);
video.play();
</script>"""


def shown_by_chromium(folder, page):
    results = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        command = [
            CHROMIUM,
            "--headless",
            "--no-sandbox",  # It has none as root, and opens only our own page.
            "--disable-gpu",
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={Path('profile').absolute()}",
            f"http://127.0.0.1:{server.server_port}/{page}",
        ]
        with subprocess.Popen(command, start_new_session=True) as browser:
            try:
                return results.get(timeout=150)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
                server.shutdown()


@pytest.mark.skipif(not CHROMIUM or os.name != "posix", reason="needs Chromium")
def test_a_recording_of_the_browser_names_the_viewer():
    scenes = (films.scene(seed, SECONDS / 3 * RATE / films.RATE, pan=1) for seed in range(3))
    films.write("film.mp4", chain(*scenes), rate=RATE, tune=films.sound("aac", SECONDS))
    options = {"segment_seconds": 0.6, "variants": 4, "audience": 20, "threads": 1}
    work = lt.stream.package("film.mp4", "site", **options).work
    lt.stream.issue(work, [f"user-{n}" for n in range(20)])
    address = lt.stream.Issuer(work).write_playlist("ana", "site")
    Path("site/play.html").write_text(PAGE % (0.8 * SECONDS * RATE, address))

    result = shown_by_chromium("site", "play.html")
    if "unable" in result:
        pytest.skip("this Chromium does not play HLS")
    assert "error" not in result
    assert result["duration"] == pytest.approx(SECONDS, abs=1.1)
    assert result["sound"] > 0
    shown = sorted((float(time), url.partition(",")[2]) for time, url in result["frames"].items())
    frames = [np.asarray(Image.open(BytesIO(b64decode(data)))) for _, data in shown]
    films.write("recording.mkv", frames, rate=RATE, times=[time for time, _ in shown])
    assert [each.recipient.id for each in lt.trace("recording.mkv", threads=1).accused] == ["ana"]
