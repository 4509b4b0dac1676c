import os
import pickle

import numpy as np
import pytest
from distributed import Client, LocalCluster

import leaktrace as lt
from leaktrace.tracing.decode import remote_scan as remote

KEY = lt.Key.from_seed(11)
GUILTY = [3, 9_001, 17_777, 29_999]


def _leak(code, seed):
    noise = np.random.default_rng(seed).normal(0, 0.6, code.length)
    return 2 * code.codewords(GUILTY).mean(axis=0) - 1 + noise


def _scan_but_die_once(marker):
    def dying(*arguments):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            # A worker imports the module afresh, without the patch.
            from leaktrace.tracing.decode.remote_scan import _scan

            return _scan(*arguments)
        return os._exit(1)

    return dying


def test_a_cluster_gives_the_local_results_even_if_a_worker_dies(tmp_path, monkeypatch):
    people = [str(number) for number in range(30_000)]
    codes = [lt.Codebook.tardos(KEY, people, 600, work=work, memory=0) for work in "ab"]
    numbered = lt.Codebook.tardos(KEY, 30_000, 600)
    imported = lt.Codebook.from_array(numbered.codewords(range(30_000)), numbered.biases)
    leaks = [(code, _leak(code, seed)) for seed, code in enumerate([*codes, numbered, imported])]
    assert KEY.secret_bytes() not in pickle.dumps(numbered.origin())
    local = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with local, Client(local) as client:
        for leak in leaks:
            verdict = lt.decode(*leak, 0.01, cluster=client)
            assert verdict == lt.decode(*leak, 0.01)
            assert sorted(verdict.accused) == GUILTY
        assert lt.decode_pooled(leaks[:2], cluster=client) == lt.decode_pooled(leaks[:2])

        runs = [lt.simulate(300, 200, 3, trials=6, cluster=where) for where in (client, None)]
        assert np.array_equal(*(run["leaktrace"].caught for run in runs))

        monkeypatch.setattr(remote, "_scan", _scan_but_die_once(tmp_path / "died"))
        assert lt.decode(*leaks[2], cluster=client) == lt.decode(*leaks[2])
        assert (tmp_path / "died").exists()

        monkeypatch.setattr(remote, "_scan", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            lt.decode(*leaks[2], cluster=client)
