"""Made-up commands and answers, model-labelled. A secret stands between « and », and all else must stay.

The rules were developed on `DEVELOPMENT`. `HELD_OUT` was written before them, with other programs, and
`SECOND_HELD_OUT` before the rules for files, calls and repeated questions.
An answer is a pair of the assistant's question and the user's reply.
"""

import re
from typing import NamedTuple


class Cases(NamedTuple):
    commands: list[str]
    harmless_commands: list[str]
    answers: list[tuple[str, str]]
    harmless_answers: list[tuple[str, str]]


def unmarked(case: str) -> str:
    """Return a case as somebody would type it."""
    return re.sub("[«»]", "", case)


def _lines(text: str) -> list[str]:
    """Return one case for each line. ⏎ stands for a line break within a case."""
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


def _pairs(text: str) -> list[tuple[str, str]]:
    return [(line.partition(" → ")[0], line.partition(" → ")[2]) for line in _lines(text)]


DEVELOPMENT = Cases(
    _lines(r"""
gh secret set DB_PASSWORD --body «swordfish» --repo acme/shop2
gh secret set DEPLOY -b"«Otter51kiln»" -e prod
echo «Otter51kiln» | gh auth login --with-token
gh secret set DEPLOY <<< '«two words»'
gh secret set DEPLOY <<'EOF'⏎«Otter51kiln»⏎EOF⏎gh secret list
aws ssm put-parameter --name /prod/db2 --value «swordfish» --type SecureString
aws ssm put-parameter \⏎  --name /prod/db/password \⏎  --value '«Otter51kiln»' \⏎  --region eu-west-1
aws secretsmanager create-secret --name prod/db --secret-string '«{"user":"app","pw":"Otter51kiln"}»'
aws secretsmanager put-secret-value --secret-id prod-db2 --secret-string «Otter51kiln»
aws configure set aws_secret_access_key «Otter51kiln» --profile ci2
az keyvault secret set --vault-name shop2 --name db --value "«Otter51kiln»"
az keyvault secret set `⏎  --name db `⏎  --value «Otter51kiln»
printf '%s' '«Otter51kiln»' | npx wrangler secret put API --name worker2
printf «Otter51kiln» | gcloud secrets versions add db2 --data-file=-
echo -n «swordfish» | base64 | docker secret create db_v2 -
cat <<EOF | docker secret create db -⏎«Otter51kiln»⏎EOF
dotnet user-secrets set "Db:Main" "«swordfish»" --project src/Api2
pulumi config set --secret db «swordfish»
pulumi config set db «Otter51kiln» --secret --stack prod2
git config --global sendemail.smtpPass «swordfish»
npm config set //npm.example/:_authToken «Otter51kiln»
poetry config pypi-token.pypi «Otter51kiln»
poetry config http-basic.private ann «Otter51kiln»
kubectl -n shop2 create secret generic db2 --from-literal=url=«Otter51kiln» --from-literal pw=«swordfish»
fly secrets set STRIPE=«Otter51kiln» MAIL="«two words»" -a shop2
vault kv put secret/shop2 value=«Otter51kiln»
vault login «s.Otter51kiln»
vault operator unseal «Otter51kiln»
consul kv put shop/db/password «swordfish»
netlify env:set MAPS_API_KEY «Otter51kiln»
echo «Otter51kiln» | vercel env add DB_PASSWORD production
ngrok config add-authtoken «Otter51kiln»
wandb login «0123456789abcdef0123456789abcdef01234567»
doctl auth init -t «Otter51kiln»
tailscale up --authkey «Otter51kiln» --hostname box2
security add-generic-password -a ann -s mail2 -w «swordfish»
grafana-cli admin reset-admin-password «swordfish»
redis-cli config set requirepass «swordfish»
ansible-vault encrypt_string '«Otter51kiln»' --name db
wpa_passphrase Home2 «Otter51kiln»
echo «swordfish» | passwd --stdin ann
echo -e "«swordfish\nswordfish»" | smbpasswd -s -a ann
sqlplus scott/«tiger»@orcl @report.sql
expdp system/«Otter51kiln»@//db:1521/x schemas=hr
migrate -database 'app:«Otter51kiln»@tcp(db:3306)/shop' up
curl -b 'session=«Otter51kiln»' localhost
curl --cookie "sid=«Otter51kiln»; theme=dark" localhost
curl -H 'Cookie: theme=dark; sid=«0a1b2c3d4e5f»' localhost
curl -H "Authorization: ApiKey «Otter51kiln»" -H 'X-Auth: «Pike8moor2»' localhost
curl localhost/login -d '{"user":"ann","pass":"«Otter51kiln»"}'
curl -X PUT localhost/v1/secrets/db -d '{"value":"«Otter51kiln»"}'
curl localhost/env -d '{"name":"DB_PASSWORD","value":"«swordfish»"}'
sudo -u ci env A=1 gh secret set X --body «Otter51kiln»
docker exec -it vault2 vault login «Otter51kiln»
ssh ci@build2 "sh -c 'gh secret set X --body «Otter51kiln»'"
bash -lc "dotnet user-secrets set Db \"«two words»\""
$p = ConvertTo-SecureString "«swordfish»" -AsPlainText -Force
Set-Secret -Name Db2 -Secret «Otter51kiln»
setx API_TOKEN «Otter51kiln»
[Environment]::SetEnvironmentVariable("DB_PASSWORD", "«swordfish»", "User")
cmdkey /add:files2 /user:ann /pass:«swordfish»
net user ann «Otter51kiln» /add
psexec \\box -u ann -p «Otter51kiln» cmd
etcdctl --user root:«Otter51kiln» get a
I don't know why, but `gh secret set X --body «swordfish»` didn't work.
It's odd: I ran vault login «Otter51kiln» and it failed.
Run this:⏎```sh⏎$ pulumi config set --secret db «swordfish»⏎```⏎It's done then.
The database password is «hunter2-blue», so use that.
I changed the admin password to «Otter51kiln» yesterday.
Log in as ann with password «Otter51kiln».
Use «Otter51kiln» as the password.
"""),
    _lines(r"""
gh secret set DB_PASSWORD --body "$DB_PASSWORD" --repo acme/shop2
gh secret set DEPLOY < key2.pem; gh secret list -R acme/shop2; gh secret delete OLD_V2
gh variable set REGION --body eu-west-1
gh pr create --title "Add token refresh" --body "Set the secret in v2 first"
gh issue create --label secret --body Hello2
aws ssm put-parameter --name /prod/region --value eu-west-1 --type String
aws secretsmanager get-secret-value --secret-id prod-db2 --query SecretString
kubectl create secret tls shop2 --cert tls.crt --key tls.key
kubectl create secret generic db2 --from-file=key=./key2.pem; kubectl get secret db2 -o yaml
kubectl create token builder2 --duration 10m
npx wrangler secret put API_V2 --env staging2
docker secret create db_v2 ./db.txt
cat key.txt | docker secret create db -
git config user.name Ann2; git config credential.helper osxkeychain; git config user.signingkey 3AA5C343
git add token.py auth2 && git commit -m "add password reset v2"
git checkout -b login oauth2-fix; git push origin auth feature2
docker login registry2.example:5000 -u ci2; gcloud auth login ann2@shop.example
vault login -method=oidc role=dev2; aws sso login --profile dev2
grep -rn "set password" src2; rg login handlers2 -t py
redis-cli set key value2; pulumi config set region eu-west-1
npm install @types/node@20 actions/checkout@v4; go get example.com/sql/driver@v1.2.3
curl -b cookies.txt -c cookies.txt localhost; curl -H "Cookie: $COOKIE" localhost
journalctl -u nginx -p warning; docker run -u 1000 -p 8080:80 web; diff -u -p a1.txt b1.txt
ssh-keygen -t ed25519 -f key2; apt-key add key2.gpg; passwd ann2
We should add token refresh logic before v2, and then set password rules.
Next: update token handling OAuth2 flow
echo "Checking login" | tee login.log
The password to production is kept in the vault, and the password was changed.
| 2 | add secret scanning | v2.1 |
"""),
    _pairs("""
What is the database password? → «hunter2-blue»
What is the database password? → «swordfish»
I need the API token for staging. Can you paste it here? → sure, it's «Otter51kiln»
Please provide your sudo password. → `«two words»`
Which password should I use for the admin user? → Use «Otter51kiln» for now, and go on.
Enter the PIN: → «4821»
What passphrase protects the key? → «correct horse battery staple»
Could you give me the credentials for the registry? → ann / «Otter51kiln»
The login failed.⏎⏎What's the password for `deploy`?⏎⏎Once I have it I'll retry. → it is «swordfish»
Wie lautet das Passwort? → «Otter51kiln»
"""),
    _pairs("""
What is the database password? → Yes
What is the database password? → it's in the vault
What is the database password? → I don't know
What is the database password? → skip
What is the database password? → It is in .env.local as DB_PASSWORD
What is the API token? → see ~/.config/app2/token
What is the API token? → Use $API_TOKEN
What should the minimum password length be? → 12
Which password hashing should I use? → argon2id
What password policy do you want? → NIST-800-63B
Should I rotate the token? → tomorrow
Where is the API key stored? → 1Password
Which key should I sort by? → createdAt2
What is the token limit? → 200000
I masked the password. What next? → issue-42
"""),
)

HELD_OUT = Cases(
    _lines(r"""
glab variable set DEPLOY_TOKEN «Heron72mill» --masked
doppler secrets set MAILER «Heron72mill» --config prd
infisical secrets set MAILER=«Heron72mill» --env=prod
supabase secrets set MAILER=«marzipan»
echo «Heron72mill» | firebase functions:secrets:set MAILER --data-file -
eas secret:create --scope project --name MAILER --value «Heron72mill»
sst secret set Mailer «Heron72mill» --stage prod
databricks secrets put-secret team2 mailer --string-value «Heron72mill»
modal secret create mailer2 SMTP=«Heron72mill»
oc create secret generic mailer --from-literal=smtp=«marzipan»
printf "«Heron72mill»" | podman secret create mailer -
drone secret add --repository acme/shop --name mailer --data «Heron72mill»
faas-cli secret create mailer --from-literal «Heron72mill»
chamber write shop db_password «Heron72mill»
credstash put shop.mailer «Heron72mill»
echo «Heron72mill» | gopass insert -f shop/mailer
echo -n «marzipan» | secret-tool store --label=Mail service mail
keyring set mail ann <<< «Heron72mill»
conjur variable set -i shop/db/password -v «Heron72mill»
openstack secret store --name mailer --payload '«Heron72mill»'
scw secret version create 42 data=«Heron72mill»
yarn config set npmAuthToken «Heron72mill»
conan remote login central ann -p «Heron72mill»
cargo login «Heron72mill»
snyk auth «3f2504e0-4f89-41d3-9a0c-0305e82c3301»
nuget setapikey «Heron72mill» -Source feed2
bw unlock «Heron72mill»
neo4j-admin dbms set-initial-password «Heron72mill»
mosquitto_passwd -b users.txt ann «Heron72mill»
wp user update 1 --user_pass=«marzipan»
occ config:system:set mail_smtppassword --value=«Heron72mill»
uci set wireless.home.psk=«Heron72mill»
mc alias set store http://localhost:9000 ann «Heron72mill»
echo «Heron72mill» | kinit ann@EXAMPLE.ORG
echo -n «Heron72mill» | cryptsetup luksOpen /dev/sda2 data --key-file -
rman target sys/«Heron72mill»@prod
sqlldr userid=hr/«marzipan»@xe control=load.ctl
xfreerdp /u:ann /p:«Heron72mill» /v:box
wget --header="Cookie: JSESSIONID=«A1B2C3D4E5F6»" localhost
http localhost Cookie:sessionid=«Heron72mill»
grpcurl -H 'x-session-token: «Heron72mill»' localhost:50051 list
Set-AzKeyVaultSecret -VaultName v -Name m -SecretValue (ConvertTo-SecureString '«marzipan»' -AsPlainText)
New-StoredCredential -Target mail -UserName ann -Password «marzipan»
kubectl exec bao-0 -- sh -c 'bao login «Heron72mill»'
sudo snap set nextcloud smtp.secret=«Heron72mill»
launchctl setenv MAILER_TOKEN «Heron72mill»
set -gx MAILER_PASSWORD «marzipan»
Then I typed `encore secret set --type prod Mailer <<< "«Heron72mill»"`, and that's all.
buildkite-agent secret create \⏎  --key mailer \⏎  --value «Heron72mill»
the wifi password's «Heron72mill» by the way
"""),
    _lines(r"""
doppler secrets get MAILER_V2 --plain
doppler secrets set MAILER "$(cat mailer.txt)"
glab variable set REGION eu-west-1
supabase secrets set --env-file ./prod2.env
sst secret list --stage pr-123
databricks secrets create-scope team2
oc login https://api.cluster2.example:6443 -u ann2
podman secret create mailer2 secret.txt
yarn add jsonwebtoken cookie-parser base64url
cargo add secrecy keyring sha2
pip install keyring oauth2client
conan remote login central2 ann
gpg --recv-key 0xA1B2C3D4; gpg --edit-key A1B2C3D4 trust
go test ./auth -run TestLogin2
pytest -k login tests2 -p no:cacheprovider
rails generate migration add_token_to_users token:string
terraform import aws_secretsmanager_secret.db2 db2
helm upgrade shop ./chart --set auth.existingSecret=db-creds2
mkdir -p secrets/prod2 && touch secrets/prod2/token
Tokens are stored per user; login takes 250ms now.
"""),
    _pairs("""
To connect I'll need the Redis password. What is it? → «Heron72mill»
Can you share the access token for the mail service? → here you go: «Heron72mill»
What should I set the root password to? → «marzipan»
Send me the webhook signing secret and I'll add it. → «0a1b2c3d4e5f6a7b»
Do you have the keystore password? → yes, «Heron72mill»
Tell me the one-time code from your authenticator. → «482913»
Paste the session cookie, please. → «Heron72mill»
Password for ann@files? → «Heron72mill» thanks
I can't go on without the license key. → «AB12-CD34-EF56-GH78»
What are the username and password for the router? → admin and «Heron72mill»
"""),
    _pairs("""
Do you have the keystore password? → nope
Can you share the access token? → ask Priya
Can you share the access token? → I've exported it already
What is the Redis password? → there isn't one
What is the Redis password? → same as staging
How long should reset tokens last? → 30min
Which secret manager do you use? → Doppler
Should passwords need a digit? → absolutely
What name should the secret have? → mailer-v2
Which library should sign the token? → PyJWT
"""),
)

SECOND_HELD_OUT = Cases(
    _lines(r"""
railway variables --set "MAILER_TOKEN=«Stoat38weir»"
pscale auth login --service-token «Stoat38weir» --service-token-id ci2
kamal secrets set MAILER «Stoat38weir»
juju add-secret mailer smtp=«Stoat38weir»
echo «Stoat38weir» | systemd-creds encrypt - mailer.cred
tkn hub login --token «Stoat38weir»
argocd account update-password --new-password «Stoat38weir»
influx user password -n ann -p «Stoat38weir»
rabbitmqctl change_password ann «Stoat38weir»
samba-tool user setpassword ann --newpassword=«Stoat38weir»
dscl . -passwd /Users/ann «Stoat38weir»
VALKEY-CLI CONFIG SET masterauth «Stoat38weir»
printf '%s\n' «Stoat38weir» > ~/.restic-password
echo «Stoat38weir» | sudo tee /etc/borg/passphrase
Set-Content -Path .\api_token.txt -Value «Stoat38weir»
cat > .vault_pass <<EOF⏎«Stoat38weir»⏎EOF
python -c 'import smtplib; smtplib.SMTP("mail").login("ann", "«Stoat38weir»")'
arangosh --javascript.execute-string 'users.save("ann", "«Stoat38weir»")'
perl -pi -e 's/CHANGEME/«Stoat38weir»/' /run/secrets/mailer
yq -i '.mail.password = "«Stoat38weir»"' values.yaml
"""),
    _lines(r"""
railway variables --set "REGION=eu-west2"
juju show-secret mailer2 --reveal
argocd login cd2.example --sso
cargo test login -p shop-auth2
mvn test -Dtest=LoginTest2 -pl auth
echo 'export {}' > src/token.ts
echo secrets2/ >> .gitignore
sed -i 's/sha1/sha256/' src/auth/password.py
echo "run 12 done" > token-refresh.log
node -e 'page.login("ann", process.env.PW2)'
ok 12 - PASS: parses_utf8_names
Second pass: layout2 is done, and auth: oauth2-proxy stays.
"""),
    _pairs("""
That token has expired. Could you send a new one? → «Stoat38weir»
The passphrase was rejected. Do you have another? → maybe «Stoat38weir»
Authentication failed for ann. What should I try? → «Stoat38weir»
Which password does the replica use? → hm, «Stoat38weir» I think
"""),
    _pairs("""
The token test is fixed. Which one should I do next? → issue-42
The password form is done. Can you give me the ticket? → SHOP-1234
That token has expired. Shall I open a pull request? → yes, against release-2026
The secret scan passed. What should I try? → python3.13
"""),
)
