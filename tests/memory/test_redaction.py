import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.made_up_secrets import generated
from trinitas import Memory
from trinitas.redaction import cut, redact, redact_json
from trinitas.redaction.masking import without_private_keys

KEY = "sk-proj-" + "Zq7Xw2Lk9" * 4


def test_generated_secrets_are_masked():
    missed = [kind for kind, text, secret in generated(100) if secret[-8:] in redact(text)]
    assert [kind for kind in missed if not kind.startswith("unknown")] == []
    assert len(missed) <= 12


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:p@ss@db/shop", "postgres://app:[REDACTED:password]@db/shop"),
        ("password=swordfish&x=1", "password=[REDACTED:password]&x=1"),
        ("Password: swordfish", "Password: [REDACTED:password]"),
        ('password = "correct horse"', 'password = "[REDACTED:password]"'),
        ("the password is hunter2.", "the password is [REDACTED:password]."),
        ("API_KEY=" + "0123456789abcdef" * 2, "API_KEY=[REDACTED:secret]"),
        ("Authorization: Bearer abc123def456", "Authorization: Bearer [REDACTED:secret]"),
        (
            "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\nand then prose",
            "[REDACTED:private_key]\nand then prose",
        ),
    ],
)
def test_only_the_secret_is_masked(text, masked):
    assert redact(text) == redact(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "commit 751bff37182d3f1213fa05d7196b954e230abad9",
        "3f2504e0-4f89-41d3-9a0c-0305e82c3301",
        "/usr/lib/x86_64-linux-gnu/libQt5WebEngineCore.so.5 and src/components/UserProfileV2/Avatar3D.tsx",
        "sha256:" + "afdb6f1a0e45b715" * 4,
        "cudaErrorCompatNotSupportedOnDevice XMLHttpRequestEventTarget2 NSURLSessionWebSocketTaskV2",
        "mid-task-while-still-actively-working sk-learn-compatible-estimators",
        "Bearer tokens expire. The token is refreshed. The password is required.",
        "password: the user must choose one",
        "call_Ab3dE9xYz1Qw7RtK2mNp8LvC price_1MoBy5LkdIwHu7ixZhnattbh 01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "branch sk-1234-fix-login-redirect-loop",
        "The private key is ~/.ssh/id_ed25519 and credentials=service-account.json PWD=/home/dev/x",
        "The token is base64-encoded. The access token is RS256-signed. The password is argon2id hashed",
        'Bearer OAuth2.0 tokens; render_pass = "shadow"; Unexpected token: T_STRING2; Reset password: done',
        "connect(password=password, token=self.token)  # progress_token: RequestId | None",
        "password = os.environ['DB_PASSWORD']; token = self.token; password: str; max_tokens=100000000",
        "DB_PASSWORD=${DB_PASSWORD} postgres://app:<password>@db api_key=YOUR_API_KEY",
        "http://localhost:3000?mail=a@b.example https://docs.example/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74/edit",
    ],
)
def test_innocent_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD=«supersecret»",
        "DB_PASSWORD=«my_password»",
        "POSTGRES_PASSWORD: «mysecretpassword»",
        "password=«Tr0ub(4dor)3»",
        "password=«correct.horse.battery»",
        'os.environ["DB_PASSWORD"] = "«S3cretPw99»"',
        'password: str = "«S3cretPw99»"',
        "**Password:** «S3cretPw99»",
        "Server=db;Uid=sa;Pwd=«S3cretPw99»;",
        "<password>«S3cretPw99»</password>",
        "PASSWORD=«ab;cdEF12&xyz»",
        "OPENAI_KEY=«0123456789abcdef0123456789abcdef»",
        "Authorization: Token «0123456789abcdef0123»",
        "run --api-key «0123456789abcdef0123» now",
        "psql --password «S3cretPw99»",
        "curl -s -u admin:«S3cretPw99» localhost",
        "postgres://u:«pa/ss12X»@db/x",
        "The password for the staging db is «Xk29!pqz77»",
    ],
)
def test_passwords_as_people_write_them(template):
    assert re.sub(r"\[REDACTED:\w+]", "", redact(re.sub("[«»]", "", template))) == re.sub(
        "«.*»", "", template
    )


# The secret in each is between « and ».
COMMANDS = [
    "mysql -h db -uroot -p«Otter51kiln» orders < dump.sql",
    "mysqldump -u root -p'«two words»' orders | gzip",
    "Run `docker exec db /usr/bin/mariadb -p«swordfish»` first.",
    'sh -c "mysql -p«123456»"; mkdir -pv out',
    "mysql \\\n  -u root \\\n  -p«ab&cd;EF» \\\n  orders",
    '{"command": "mysql -p\\"«Otter51kiln»\\" orders"}',
    '["CMD", "mysqladmin", "ping", "-p«swordfish»"]',
    '["redis-cli", "-a", "«swordfish»", "ping"]',
    "mysqladmin -u root password '«Otter51kiln»'",
    "sshpass -p «swordfish» ssh -p 2222 ci@build.example",
    'sshpass -p"«Otter51kiln»" mysql -p«Pike8moor»',
    "redis-cli -h mysql -p 6380 -a «Otter51kiln» ping",
    "docker login registry.example -u ci -p «swordfish» && docker run -p 8080 web",
    "az login --service-principal -u app -p=«Otter51kiln» --tenant t",
    "mongosh -u app -p «Otter51kiln» orders",
    "sqlcmd -S db -U sa -P '«Otter51!kiln»'",
    "ldapsearch -x -D cn=admin -w «Otter51kiln»",
    "unzip -P «Otter51kiln» a.zip; 7z x -p«Pike8moor» a.7z",
    "openssl pkcs12 -export -passout pass:«swordfish» -out a.p12",
    "htpasswd -bc users ann «swordfish»; htpasswd -nbB ann «Pike8moor»",
    "rabbitmqctl add_user ann «swordfish»",
    "curl -su ann:«swordfish» localhost",
    "curl -uann:«Otter51kiln» localhost",
    'curl --user="ann:«two words»" localhost',
    "curl localhost/?a=1&b=2 \\\n  -d '{\n\"a\": \"b | c\"}' \\\n  -u ann:'«Otter51kiln»'",
    "http -a ann:«swordfish» localhost",
    "smbclient //files/share -U ann%«Otter51kiln»",
    "lftp -u ann,«Otter51kiln» files.example",
    "deploy --password «swordfish»",
    "deploy --user ann --db-admin-password «swordfish» now",
    "influx -password '«swordfish»'",
    "keytool -list -storepass «Otter51kiln» -keystore a.jks",
    "redis-server --requirepass «swordfish» --port 1",
    "PGPASSWORD=«swordfish» psql; MYSQL_PWD=«swordfish» mysql",
    "SSHPASS=«swordfish» sshpass -e ssh -p 2222 host",
    "REDISCLI_AUTH=«swordfish» redis-cli",
    "echo '«swordfish»' | docker login -u ci --password-stdin",
    "echo «swordfish» | sudo -S true; echo 'ann:«Pike8moor»' | chpasswd",
    "CREATE USER ann IDENTIFIED BY '«swordfish»'; alter role ann with password '«Pike8moor»';",
]
LOGIN_FILES = [
    "machine build.example login ci password «swordfish»",
    "machine build\n  login ci\n  password «swordfish»\nmachine b.example\n\tpassword «Pike8moor»\n",
    'machine build password "«two words»" login ci',
    "default login anonymous password «swordfish»",
    'printf "machine build.example\\nlogin ci\\npassword «swordfish»\\n" > ~/.netrc',
    "# from .netrc\nlogin ci\npassword «Otter51kiln»",
    "db:5432:orders:app:«swordfish»\r\n*:*:*:postgres:«a\\:b c»\n",
    "pg.eu.example:25060:*:app:«Otter51kiln» # staging",
    'echo "db:7000:orders:app:«swordfish»" >> ~/.pgpass',
]
TABLES = [
    "| Host | Password | Note |\n|---|:-:|---|\n| a | «swordfish» | v2beta1 |\n"
    "| b | `«two words»` | |\n| c | n/a |",
    "User | **Admin password** (test)\r\n--- | ---\r\nann | «swordfish»\r\nbob | «a\\|b9cd»\r\n",
    "> | Name | Value |\n> |-|-|\n> | User | deploy42 |\n> | **Password:** | **«swordfish»** |",
    "| Variable | Meaning | Default |\n|---|---|---|\n| `DB_PASSWORD` | For the database | `«changeme»` |",
    "| Password | «Otter51kiln» |\n|---|---|\n| Host | build42 |",
    "| Wi-Fi password | «Otter51kiln» |",
    "| Service | API key |\n|---|---|\n| maps | «9f8e7d6c5b4a» |",
    "+-----+----------+\n| id  | password |\n+-----+----------+\n| 100 | «Otter51kiln» |\n+-----+----------+",
]


def unmarked(template):
    return re.sub("[«»]", "", template)


@pytest.mark.parametrize("template", COMMANDS + LOGIN_FILES + TABLES)
def test_passwords_in_commands_login_files_and_tables(template):
    masked = redact(unmarked(template))
    assert re.sub(r"\[REDACTED:\w+]", "«»", masked) == re.sub("«.*?»", "«»", template)
    assert redact(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "mysql -u root -p orders; mysql -P3307 --port=3307 -p",
        'sh -c "mysql -p" && echo "done"',
        "mysql orders && mkdir -pv out\nmysql orders | ssh -p2222 host",
        'mysql -p$DB_PASS1 -p"${PW}" -p<your password> -p[password] -pPASSWORD -p**** -p%PW%',
        "find /var/lib/mysql -print; find . -name mysql -prune",
        "docker run --name mongo -p 27017:27017 mongo; docker run --user 1000:1000 web",
        "sshpass -f file ssh -p 2222 host; redis-cli -p 6380 ping; unzip -p a.zip notes",
        "curl -u ann localhost:8080; curl -u \"$USER:$TOKEN\" localhost; curl -u 'ann:' 'localhost'",
        "Pass redis-cli -a to sign in. The sshpass -p option shows in ps, as docker login -p does.",
        "The --password flag is unsafe, and --password accepts anything. Try psql --no-password orders",
        "It takes the --user and --password command\nline options.",
        "  -p, --password PASSWORD\n  --password string\n  --password    Prompt\n  --password-file a1b2c3",
        'echo "$TOKEN" | docker login --password-stdin; ssh-keygen -N "" -f "key"',
        "machine learning password cracking; the default password expires; login and password fields",
        "machine HOST login USER password <password>",
        "hostname:port:database:username:password and db:5432:orders:app:${PW}",
        "2001:4860:abcd:ef01:2345::1 user:1000:profile:settings:theme root:*:19000:0:99999:7:::",
        "src/app.py:1204:def:main:args",
        "| Name | Type |\n|---|---|\n| password | char(255) |\n| token | base64url |\n| pwd | SecretStr |",
        "| Feature | State |\n|---|---|\n| Reset password | SHOP-1204 |\n| Admin password | 2025-03-04 |",
        "| User | Password |\n|---|---|\n| a | Yes |\n| b | ask Ann |\n| c | $PW |\n| d | - |",
        "| Token | Value |\n|---|---|\n| color-gray-100 | #f5f5f5 |\n| max_tokens | 100000000 |",
        "grep password | head -n100\n{{ password | b64encode }}\npassword | sha256sum",
    ],
)
def test_commands_and_tables_without_a_password_stay(text):
    assert redact(text) == text


@given(
    st.lists(
        st.sampled_from([KEY, "password", "token", "=", ": ", " ", '"', "\n", "://", "@", "aB3x"]),
        max_size=12,
    )
)
@pytest.mark.slow
def test_a_key_never_survives_whatever_surrounds_it(pieces):
    assert KEY not in redact(" ".join([*pieces, KEY, *pieces]))


ENCRYPTED_KEY = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{}-----END RSA PRIVATE KEY-----"
SPLITTABLE = [
    *(text for _, text, _ in generated(2)),
    *map(unmarked, COMMANDS + LOGIN_FILES + TABLES),
    'password = "correct horse battery staple"',
    '{"a":1,"url":"postgres://app:swordfish@db","b":"<password>swordfish</password>"}',
    ENCRYPTED_KEY.format("abcd/efgh\n" * 3),
]


@pytest.mark.slow
def test_a_cut_at_any_place_shows_no_more_than_the_masked_whole():
    for sample in SPLITTABLE:
        text = f"{sample}\nand so on"
        masked = redact(text)
        for longest in range(len(text) + 1):
            kept = cut(text, longest)
            assert len(kept) <= longest
            assert text.startswith(kept)
            assert masked.startswith(redact(kept)), (text, longest)


def test_a_cut_far_into_a_private_key_drops_the_block():
    text = "before\n" + ENCRYPTED_KEY.format("abcd/efgh\n" * 2000) + "\nafter"
    assert cut(text, 10_000) == "before\n"
    assert redact(cut(text, len(text) - 1)) == "before\n[REDACTED:private_key]\n"


@pytest.mark.parametrize("kind", ["", "RSA ", "SM2 ", "ED25519 "])
def test_a_private_key_of_any_kind_is_dropped_before_a_text_is_split(kind):
    key = f"-----BEGIN {kind}PRIVATE KEY-----\n{'A' * 64}\n-----END {kind}PRIVATE KEY-----"
    assert without_private_keys(f"before\n{key}\nafter") == "before\n\nafter"


def test_a_cut_far_below_a_heading_splits_no_cell():
    filler = f"| {'long name ' * 300}| - |\n"
    table = f"| User | Password |\n|---|---|\n{filler}| ann | `qq qqq qq` |\n| bob | qqqqqq |\n"
    for longest in range(len(table) - 40, len(table)):
        assert "q" not in redact(cut(table, longest))


@pytest.mark.parametrize("unit", ["plain words ", "x", "没有空格", f"{KEY} ", f'"{KEY}",', "-----BEGIN "])
def test_a_cut_keeps_nearly_all_that_fits(unit):
    text = unit * 20_000
    assert 9_900 < len(cut(text, 10_000)) <= 10_000
    assert cut(text, len(text)) == text


@pytest.mark.parametrize(
    "name",
    """password passwd passphrase db_pass APP_PASS pwd SSHPASS REDISCLI_AUTH secret token credentials api_key
    access_key private_key auth_key account_key encryption_key signing_key MAPS_KEY""".split(),
)
def test_each_secret_name_counts_in_text_and_in_json(name):
    assert "abc123" not in redact(f"{name}=abc123def456") + str(redact_json({name: "abc123def456"}))


def test_json_is_masked_by_key_and_keeps_its_shape():
    masked = redact_json(
        {"db": {"password": "swordfish", "port": 5432}, KEY: 1, KEY + "x": [KEY], "tokens": "many"}
    )
    assert redact_json(ids := {"traceId": "Zq7Xw2Lk9" * 4}) == ids
    assert masked["db"] == {"password": "[REDACTED:password]", "port": 5432}
    assert len(masked) == 4
    assert masked["tokens"] == "many"
    assert KEY not in str(masked)


def test_no_field_of_any_tool_lets_a_key_reach_the_disk(server, home):
    everywhere = {
        "content": f"a {KEY}",
        "title": KEY,
        "tags": [KEY],
        "metadata": {"k": [KEY], KEY: 1},
        "type": KEY,
    }
    saved = server.call("capture", **everywhere)
    assert saved["redacted"]
    assert not server.call("capture", content="plain")["redacted"]
    other = server.call("memory_create", refs=[KEY], agent_id=KEY, **everywhere)["id"]
    server.call("memory_update", id=other, content=f"b {KEY}")
    server.call("memory_tags_add", id=other, tags=[f"x {KEY}"])
    server.call("memory_link", from_id=other, to_id=saved["id"], relation=KEY)
    server.call("memory_merge", source_ids=[other, saved["id"]], target_title=KEY)
    server.call("store_dialog_turn", session_id="s", role="user", content=KEY, speaker=KEY)
    server.call(
        "handoff", task=KEY, status="done", progress=KEY, decisions=[KEY], files=[KEY], next_steps=KEY
    )
    server.call("adr", title=KEY, context=KEY, decision=KEY, alternatives=[KEY], consequences=KEY)
    server.call("task_update_status", id=server.call("task_create", title=KEY)["id"], status=KEY, note=KEY)
    assert "looks like a secret" in server.refusal(
        "store_dialog_turn", session_id=KEY, role="user", content="x"
    )
    for file in filter(Path.is_file, home.rglob("*")):
        assert b"zq7xw2" not in file.read_bytes().lower()


def test_it_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("TRINITAS_REDACT_SECRETS", "off")
    with Memory() as memory:
        assert memory.get(memory.capture(KEY).id).content == KEY
