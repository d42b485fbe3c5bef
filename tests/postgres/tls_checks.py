"""Reaching PostgreSQL over TLS, with an authority of our own in the place of a public one."""

import ssl

import certifi
import pytest
import trustme

from tests.postgres.servers import Postgres
from trinitas import Memory
from trinitas.errors import StoreError

AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def tls_url():
    with Postgres(AUTHORITY.issue_cert("127.0.0.1"), fsync="off") as server:
        yield server.url


@pytest.fixture
def authority(home, tmp_path, monkeypatch):
    """The file of the authority's certificate. Nothing trusts it yet."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "PGSSLROOTCERT", "PGSSLMODE"):
        monkeypatch.delenv(name, raising=False)
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    return str(tmp_path / "authority.pem")


def set_system_bundle(monkeypatch, file):
    paths = ssl.get_default_verify_paths()._replace(cafile=file)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)


def is_encrypted(url):
    with Memory(url, use="brief") as memory, memory.store.read() as tx:
        return tx.value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")


@pytest.mark.parametrize("options", ["sslmode=verify-full", "sslrootcert=system"])
def test_the_system_s_authorities_are_trusted_and_no_others(tls_url, authority, monkeypatch, options):
    with pytest.raises(StoreError, match=r"certificate verify failed.*sslrootcert=FILE"):
        Memory(f"{tls_url}?{options}")
    set_system_bundle(monkeypatch, authority)
    assert is_encrypted(f"{tls_url}?{options}")
    with pytest.raises(StoreError, match=r"does not match host name.*sslrootcert=FILE"):
        Memory(f"{tls_url.replace('127.0.0.1', 'localhost')}?hostaddr=127.0.0.1&{options}")


@pytest.mark.parametrize(("name", "value"), [("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "system")])
def test_variables_work_too_where_python_finds_no_bundle(tls_url, authority, monkeypatch, name, value):
    set_system_bundle(monkeypatch, None)
    monkeypatch.setenv(name, value)
    with pytest.raises(StoreError, match="certificate verify failed"):
        Memory(tls_url)
    monkeypatch.setattr(certifi, "where", lambda: authority)
    assert is_encrypted(tls_url)


def test_the_user_s_own_authority_is_the_only_one_trusted(tls_url, authority, tmp_path, monkeypatch):
    assert is_encrypted(f"{tls_url}?sslmode=verify-full&sslrootcert={authority}")
    set_system_bundle(monkeypatch, authority)
    (tmp_path / ".postgresql").mkdir()
    trustme.CA().cert_pem.write_to_path(tmp_path / ".postgresql" / "root.crt")
    with pytest.raises(StoreError, match="certificate verify failed"):
        Memory(f"{tls_url}?sslmode=verify-full")


@pytest.mark.parametrize("options", ["sslmode=verify-ca", "sslmode=require&sslrootcert=system"])
def test_public_authorities_never_count_without_the_host_s_name(tls_url, authority, monkeypatch, options):
    set_system_bundle(monkeypatch, authority)
    with pytest.raises(StoreError, match="sslmode"):
        Memory(f"{tls_url}?{options}")


def test_a_server_without_tls_is_refused_when_a_certificate_is_asked_for(url, authority):
    with pytest.raises(StoreError, match=r"does not support SSL.*sslmode"):
        Memory(f"{url}&sslrootcert=system")
