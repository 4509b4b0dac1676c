"""Whether a part of an original plainly carries a work's mark."""

from leaktrace.tracing import decode_pooled
from leaktrace.vault import Vault
from leaktrace.workflow.search import CLEARLY_MARKED, Match


def is_marked(match: Match, vault: Vault) -> bool:
    if match.presence <= CLEARLY_MARKED:
        return True
    # One person's codeword can be read where the mark as a whole is too faint to show.
    if not (holders := vault.holders(match.work)):
        return False
    code = vault.codebook(match.work, holders, match.track)
    leak, pieces = (code, match.reading.soft), match.reading.pieces
    return bool(decode_pooled([leak], values="soft", in_order=[pieces]).accused)
