"""Playing a file through, and seeking in it, with players that are not ours.

Each takes the file, its number of frames and the seconds to seek to, and returns its faults.
"""

import json
import re
import subprocess
import tempfile
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from threading import Timer

# It runs in the system's Python, which has GStreamer's bindings.
_GSTREAMER = """
import json, sys, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)
uri, frames, seeks = json.loads(sys.argv[1])
player, faults = Gst.ElementFactory.make("playbin"), []
sink = Gst.parse_bin_from_description("appsink name=pictures sync=false max-buffers=4", True)
player.props.uri, player.props.video_sink = uri, sink
player.props.audio_sink = Gst.parse_launch("fakesink sync=false")
player.props.text_sink = Gst.parse_launch("fakesink sync=false async=false")
pictures, count = sink.get_by_name("pictures"), 0
player.set_state(Gst.State.PLAYING)
player.get_state(60 * Gst.SECOND)
def next_time():
    sample = pictures.emit("try-pull-sample", 60 * Gst.SECOND)
    if sample and not sample.get_buffer().has_flags(Gst.BufferFlags.CORRUPTED):
        shown = sample.get_segment().to_stream_time(Gst.Format.TIME, sample.get_buffer().pts)
        return shown / Gst.SECOND
while next_time() is not None:
    count += 1
faults += [f"{count} frames"] * (count != frames)
for time in seeks:
    flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE
    player.seek_simple(Gst.Format.TIME, flags, int(time * Gst.SECOND))
    shown = next_time()
    faults += [f"a seek to {time} s"] * (shown is None or abs(shown - time) > 0.25)
while said := player.get_bus().pop_filtered(Gst.MessageType.ERROR | Gst.MessageType.WARNING):
    faults.append(said.get_structure().to_string())
player.set_state(Gst.State.NULL)
print(json.dumps(faults))
"""

_VERDICT = re.compile(r"FAULTS (\S+) END")
_PAGE = """<video muted></video><script>
const [uri, frames, seeks] = %s, video = document.querySelector("video"), faults = [];
const done = () => console.log("FAULTS " + btoa(JSON.stringify(faults)) + " END");
const event = name => new Promise(go => video.addEventListener(name, go, {once: true}));
video.onerror = () => { faults.push(video.error.message); done(); };
(async () => {
  video.src = uri;
  await video.play();
  await event("ended");
  const played = video.getVideoPlaybackQuality();
  if (played.corruptedVideoFrames || played.totalVideoFrames != frames)
    faults.push(`${played.totalVideoFrames} frames, ${played.corruptedVideoFrames} corrupted`);
  for (const time of seeks) {
    video.currentTime = time;
    await event("seeked");
    if (Math.abs(new VideoFrame(video).timestamp / 1e6 - time) > 0.25)
      faults.push(`a seek to ${time} s`);
  }
  done();
})();
</script>"""


def ffmpeg(path: Path, frames: int, seeks: Sequence[float]) -> list[str]:
    """After a seek, it must give the very pixels that it gave when it played through."""

    def hashes(*seek: str) -> list[str]:
        command = ["ffmpeg", "-v", "warning", "-err_detect", "explode", *seek, "-i", str(path)]
        output = ["-map", "0:v:0", "-fps_mode", "passthrough", "-f", "framecrc", "-"]
        result = subprocess.run([*command, *output], capture_output=True, text=True, check=True)
        faults.extend(result.stderr.splitlines())
        return [line.split()[5] for line in result.stdout.splitlines() if line[0] != "#"]

    faults: list[str] = []
    whole = hashes()
    faults += [f"{len(whole)} frames"] * (len(whole) != frames)
    for time in seeks:
        part = hashes("-ss", str(time), "-t", "1")
        faults += [f"a seek to {time} s"] * (not part or "".join(part) not in "".join(whole))
    return faults


def gstreamer(path: Path, frames: int, seeks: Sequence[float]) -> list[str]:
    task = json.dumps([path.absolute().as_uri(), frames, seeks])
    return json.loads(subprocess.check_output(["/usr/bin/python3", "-c", _GSTREAMER, task]))


def chromium(path: Path, frames: int, seeks: Sequence[float]) -> list[str]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        page = Path(scratch, "play.html")
        page.write_text(_PAGE % json.dumps([path.absolute().as_uri(), frames, seeks]))
        options = (
            "--headless --no-sandbox --enable-logging=stderr --allow-file-access-from-files"
            " --disable-background-networking --no-proxy-server --disable-gpu"
        )
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        command = [
            "chromium",
            *options.split(),
            offline,
            f"--user-data-dir={scratch}",
            page.as_uri(),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
            (limit := Timer(60 + frames, browser.terminate)).start()
            said = next(filter(None, map(_VERDICT.search, browser.stderr)), None)
            limit.cancel()
            browser.terminate()
    return json.loads(b64decode(said[1])) if said else ["it never finished"]


PLAYERS = {"FFmpeg": ffmpeg, "GStreamer": gstreamer, "Chromium": chromium}
