import { expect, test } from 'vitest';
import { hasSecretName } from './names.ts';

const names = (text) => text.split(/, |\n/);

test('the names that people and tools give to secrets, and to copies of them, are known', () => {
  const secrets =
    names(`.env, .env-prod, .env_backup, .ENV.local, .env~, .env copy, prod.env, prod.env.old, env.production
.envrc, .env.swp, #.env#, id_rsa, id_rsa.bak, id_rsa.old.2, id_rsa_work, id_ed25519 (1), id_rsa copy, id_rsa.txt, deploy_rsa
.id_rsa.swp, prod.tfvars, prod.auto.tfvars.json, terraform.tfstate.backup, server.pem.bak, server.key.2024-01-31, sample.pem
Copy of credentials.json, credentials (2).json, credentials - Copy.json, credentials copy 2.json, credentials.json.orig
credentials.old, secrets.prod.yml, prod-secrets.yaml, secrets_backup.json, kubeconfig, prod.kubeconfig, .netrc.bak, work.ovpn
home/.docker/config.json, deploy_accessKeys.csv, Chrome Passwords.csv, passwords.xlsx, serviceAccountKey.json, .bash_history
secret.yaml, password.txt, openai_api_key.txt, token.txt, db-credentials.json, aws-credentials, credentials-prod-eu.json, .Renviron
prod.env.json, .env.dist.local, rclone.conf, local.settings.json`);
  expect(secrets.filter((name) => !hasSecretName(name, false))).toEqual([]);
  expect(names('.ssh, .ssh.bak, .aws, .secrets').filter((name) => !hasSecretName(name, true))).toEqual([]);
});

test('source files, templates and public keys are not taken for secrets', () => {
  const ordinary = names(`.env.example, .env-sample, .env.local.example, example.env, .env.d.ts, env.ts, env.d.ts
.environment.ts, environment.prod.ts, env.test.ts, dotenv.js, id_rsa.pub, id_rsa_test.go, test_rsa.py, prod.tfvars.example, main.tf
credentials.ts, credentials.go, credentials.md, secrets.py, secrets.schema.json, scan-secrets.yml, token.ts, tokens.json, keys.ts
password.ts, passwords.py, keyboard.tsx, kubeconfig.go, config.json, app.key.ts, go.env, notes.txt, report (1).xlsx, main.c.bak
locales/en/credentials.json, chart/templates/secrets.yaml, data/env_2024.txt, bin/test_rsa`);
  expect(ordinary.filter((name) => hasSecretName(name, false))).toEqual([]);
  expect(
    names('credentials, secrets, crypto_rsa, com.acme.token, org.acme.env, env, keys').filter((name) =>
      hasSecretName(name, true),
    ),
  ).toEqual([]);
});
