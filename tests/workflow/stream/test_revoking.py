"""A revoked viewer gets nothing more, and is counted and traced as before."""

import json
import shutil
from pathlib import Path

import cbor2
import films
import pytest

import leaktrace as lt
from leaktrace.workflow.stream import issuing

KEYS = lt.stream.TokenKeys(bytes(range(32)), bytes(range(100, 132)), dialect="akamai")


@pytest.fixture
def site():
    film = films.write("film.mp4", films.scene(1, 1.5, size=(128, 96)))
    return lt.stream.package(film, "site", threads=1)


def export_of(work, folder):
    return lt.Vault().export(work, folder, issue_only=True)


def is_refused(viewer, vault=None):
    try:
        lt.stream.Issuer("match", vault=vault).codeword(viewer)
    except lt.stream.RevokedViewerError:
        return True
    return False


def test_a_running_server_stops_and_the_playlists_go(site, run):
    export_of(site.work, "web")
    shutil.copytree("site", "served")
    server = lt.stream.Issuer(site.work, vault="web")
    ana, ben = (server.write_playlist(each, "served") for each in ("ana", "ben"))
    token = server.token("ana", KEYS, expires_in=60)
    shutil.copytree("served", "mirror")

    command = "stream", "revoke", "film.mp4", "--viewer", "ana", "--vault", "web"
    printed = json.loads(run(*command, "--playlists", "mirror", "--json").out)
    for folder in ("served", "mirror"):
        assert not Path(folder, ana).parent.exists()
        assert Path(folder, ben).exists()
    assert printed["addresses"] == [ana.removesuffix("index.m3u8")]
    claims = cbor2.loads(cbor2.loads(bytes.fromhex(token)).value[2])
    assert claims[7][:16].hex() == printed["token_tag"]
    for call in (
        lambda: server.token("ana", KEYS, expires_in=60),
        lambda: server.write_playlist("ana", "served"),
        lambda: server.playlists("ana"),
        lambda: server.codeword("ana"),
    ):
        with pytest.raises(lt.stream.RevokedViewerError):
            call()
    assert lt.stream.look_up(token, vault="web").holders[0].revoked

    assert run(*command).code == run(*command, "--undo").code == 0
    assert server.write_playlist("ana", "served") == ana


def test_a_revocation_during_a_write_leaves_no_playlist(site, monkeypatch):
    replace = issuing._replace

    def overtaken(path, content):
        if path.name == "index.m3u8":
            lt.stream.revoke(site.work, "ana")
        replace(path, content)

    monkeypatch.setattr(issuing, "_replace", overtaken)
    with pytest.raises(lt.stream.RevokedViewerError):
        lt.stream.Issuer(site.work).write_playlist("ana", "site")
    assert list(Path("site/viewers").glob("*/")) == []


def test_a_revoked_viewer_is_counted_and_traced(run):
    work = lt.stream.register("match", 256, audience=100).work
    lt.stream.issue(work, ["ana", "ben", "cy"])
    Path("symbols.csv").write_text("\n".join(map(str, lt.stream.Issuer(work).codeword("ana"))))
    before = run("decode", "symbols.csv", "--work", "match")
    lt.stream.revoke(work, "ana")
    assert run("decode", "symbols.csv", "--work", "match").out == before.out
    assert "  ana  (false" in before.out
    assert lt.Vault().holder_count(work) == 3

    issue = "stream", "issue", "match", "--codewords", "--viewer", "ana"
    assert run(*issue).code == 2
    result = run(*issue, "--viewer", "ben")
    assert [line.split(",")[0] for line in result.out.split()] == ["viewer", "ben"]
    assert "1 revoked viewer" in result.err


def test_revocations_merge_home_and_go_out_with_exports(run):
    work, home = lt.stream.register("match", 64).work, lt.Vault()
    export_of(work, "web")
    assert not lt.stream.revoke(work, "ana", vault="web").is_on_record
    assert "1 revocation" in run("vault", "merge", "web").out
    assert is_refused("ana")
    assert is_refused("ana", export_of(work, "new"))
    assert not is_refused("Ana")

    lt.stream.reinstate(work, "ana", vault="new")
    home.merge("new")
    assert is_refused("ana")
    lt.stream.reinstate(work, "ana", vault=home.backup("colleague"))
    for other in ("colleague", "web"):
        home.merge(other)
        assert not is_refused("ana")
    lt.stream.revoke(work, "ana", vault="web")
    assert (home.merge("web").revoked, home.merge("web").revoked) == (1, 0)
    assert home.verify() == []


def test_a_revocation_outlasts_an_erasure_and_is_of_one_work():
    work, other = (lt.stream.register(name, 64).work for name in ("match", "other"))
    lt.stream.issue(work, ["ana"])
    lt.stream.revoke(work, "ana")
    lt.Vault().erase("ana")
    assert is_refused("ana")
    assert len(lt.stream.Issuer(other).codeword("ana")) == 64


def test_bad_arguments_revoke_nobody(site):
    work = lt.stream.register("match", 64).work
    for viewer, folders in (("", []), ("ana", "site"), ("ana", ["site"]), ("ana", ["."])):
        with pytest.raises(lt.InputError):
            lt.stream.revoke(work, viewer, folders=folders)
    assert lt.Vault().revoked(work) == {}
