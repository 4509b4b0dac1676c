import io
import sys

import leaktrace as lt


def lines(viewer, start, stop):
    with lt.stream.Issuer("live") as issuer:
        bits = issuer.codeword(viewer)
    return [f"{position},{'AB'[bits[position]]}\n" for position in range(start, stop)]


def test_bad_lines_are_skipped_and_a_restart_gives_the_same_names(run, seeded, monkeypatch):
    lt.stream.register("live", 400)
    lines("bo", 0, 0)
    good = "".join(lines("ana", 0, 100)).encode()
    bad = b"position,value\n\n7\n400,1\n\xff,1\n3,1e999\n1,2,3\n5,nan\n"

    def follow(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run("decode", "-", "--work", "live", "--follow", "--json")

    first, again = follow(good), follow(bad + good + b"0,1\n")
    assert (first.code, [line["id"] for line in first.json]) == (0, ["ana"])
    assert again.json == first.json
    assert [line.split()[1] for line in again.err.splitlines()] == [*"34567", "109"]
    assert follow(b"").code == 1
    assert len(lt.Vault().traces(lt.Vault().work("live"))) == 2
    assert run("decode", "leak.csv", "--work", "live", "--follow").code == 2


def test_names_come_at_once_and_viewers_who_join_are_tested(seeded):
    lt.stream.register("live", 400)
    first, named = lines("ana", 0, 100), []

    def detector():
        yield from first
        assert named == ["ana"]
        yield from lines("bo", 100, 250)

    for naming in lt.follow(detector(), work="live"):
        named.append(naming.accused.recipient.id)
    assert named == ["ana", "bo"]
