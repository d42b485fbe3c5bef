"""Look for one term in a database, with no import but apsw. The hook at every tool call needs that."""

import apsw


def lacks_term(path: str, term: str) -> bool:
    """Return True if no namespace has a term, and False if one does or the file cannot be read just now."""
    query = "SELECT 1 FROM postings WHERE term > ? AND term < ? LIMIT 1"
    try:
        connection = apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)
        return not connection.execute(query, (f"{term}_", f"{term}_:")).fetchall()  # ":" follows the digits
    except apsw.Error:
        return False
