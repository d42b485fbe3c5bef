"""Turn the URL of a git remote into an address, `host/path`, that is the same however it is spelled."""

import re

_NETWORK_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]*@)?([^/:\\]{2,}):)(.+)")
_AZURE = r"dev.azure.com/\1/\2/_git/\3"
_OTHER_SPELLINGS = (
    # Hosts that offer SSH on port 443
    (r"(?:ssh|altssh)\.(github\.com|gitlab\.com|bitbucket\.org)/(.+)", r"\1/\2"),
    # Azure DevOps: over SSH, under its older name, and for a repository that is named after its project
    (r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+)/([^/]+)/([^/]+)", _AZURE),
    (r"([^./]+)\.visualstudio\.com/(?:defaultcollection/)?(.+)", r"dev.azure.com/\1/\2"),
    (r"dev\.azure\.com/([^/]+)/_git/(([^/]+))", _AZURE),
    # Bitbucket Server, whose HTTP addresses have more in their path than its SSH ones
    (r"([^/]+)/(?:bitbucket/|stash/)?scm/([^/]+/[^/]+)", r"\1/\2"),
)


def parse(url: str) -> str | None:
    """Return the host and path in a URL, or None if it names a local folder."""
    parts = _NETWORK_URL.fullmatch(url)
    if parts is None or url.startswith("file:"):
        return None
    path = parts[3].strip("/").removesuffix(".git")
    return f"{parts[1] or parts[2]}/{path}".lower()


def ssh_host(url: str) -> str | None:
    """Return the host name that git would hand to ssh, or None if this is no SSH URL."""
    parts = _NETWORK_URL.fullmatch(url)
    if parts is None or ("://" in url and "ssh" not in url.partition("://")[0]):
        return None
    return parts[1] or parts[2]


def usual_spelling(address: str) -> str:
    """Return one address for all those under which a hosting service offers the same repository."""
    for pattern, replacement in _OTHER_SPELLINGS:
        address = re.sub(f"^{pattern}$", replacement, address)
    return address
