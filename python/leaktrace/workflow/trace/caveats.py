"""What the vault's own history means for a verdict."""

from dataclasses import replace

from leaktrace.vault import Vault
from leaktrace.workflow.stream.caveats import stream_caveats
from leaktrace.workflow.verdicts import Trace


def with_caveats(trace: Trace, vault: Vault) -> Trace:
    notes = stream_caveats(trace, vault)
    for each in trace.accused:
        if doubtful := next((issue for _, issue in each.copies if issue.name_in_doubt), None):
            notes.append(
                f"One record was kept for {doubtful.person.name}, by leaktrace 0.1.0 or by two"
                " vaults that were merged, and it does not tell under which name this copy was"
                " made. If they are different people, more than one may have it: go by your lists"
                " of deliveries."
            )
    copied = vault.copied
    older = [work for work in trace.works if work.sha256 and copied and work.registered < copied]
    if copied and trace.accused and older:
        unknown = "other works" if vault.is_export else "works marked there since then"
        notes.append(
            f"This vault was copied from another on {copied[:10]}, and cannot check {unknown} for a"
            f" reused copy of {older[0].name}. If that vault still exists, trace with it."
        )
    return replace(trace, notes=(*trace.notes, *notes))
