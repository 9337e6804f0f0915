import { foldName, nameOf } from '../state/paths.ts';

const anyOf = (...choices: string[]): string => `(?:${choices.join('|')})`;
const matchWhole = (...choices: string[]): RegExp => new RegExp(`^${anyOf(...choices)}$`, 's');

const STAGE = 'prod|production|staging|stage|dev|development|local|live|qa';
/** People add these words to a name to tell versions of a file apart. */
const VARIANT = anyOf(STAGE, 'test|private|personal|work|old|new|bak|backup|orig|copy|\\d+|[a-z]{2}');
const SETTINGS = 'json|ya?ml|toml|ini|cfg|conf|properties|txt|csv';
const VARIABLES = '\\.env(?:rc)?(?:[-_. ].*)?';

const SECRET_DIRECTORIES = matchWhole('\\.(?:ssh|gnupg|aws|azure|kube|secrets|password-store)', VARIABLES);
const SECRET_FILES = matchWhole(
  // Files of environment variables.
  `${VARIABLES}|.*\\.env(?:\\.${anyOf(STAGE, 'test|json')})?|env[-_.]${anyOf(STAGE)}|\\.dev\\.vars(?:\\..*)?|\\.renviron`,
  // Keys and key stores.
  '.*\\.(?:pem|key|p12|pfx|p8|ppk|jks|keystore|keytab|kdbx?|1pux|keychain(?:-db)?|ovpn|token|secrets?)',
  'id_(?:rsa|dsa|ecdsa|ed25519)(?:[-_][^.]*)?|(?!test_)[^.]*_(?:rsa|dsa|ecdsa|ed25519)|ssh_host_\\w+_key',
  'secring\\.gpg|wallet\\.dat',
  // The state and settings of Terraform and Kubernetes.
  '.*\\.(?:tfstate(?:\\..*)?|tfvars(?:\\.json)?)|\\.terraformrc|credentials\\.tfrc\\.json|(?:.*\\.)?kubeconfig(?:\\.ya?ml)?',
  // The logins of tools, and shell histories.
  '[._]netrc|\\.(?:npmrc|pypirc|pgpass|git-credentials|htpasswd|dockercfg|s3cfg|boto|my(?:login)?\\.cnf)',
  'rclone\\.conf|local\\.settings\\.json|\\.vault[-_](?:token|pass(?:word)?)|\\.(?:bash|zsh|psql|mysql)_history',
  // Files that are named for the secrets that they hold.
  `(?:${anyOf(VARIANT, 'aws|gcp|google|azure|api')}[-_.]|\\.)?(?:secrets?|credentials)(?:[-_.]${VARIANT})*\\.(?:${SETTINGS})`,
  '(?:\\.|aws[-_])?credentials|token\\.(?:json|txt)|(?:\\w+[-_])?api[-_ ]?keys?\\.txt',
  '(?:client_secret|service[-_]account).*\\.json|.*-firebase-adminsdk-.*\\.json|serviceaccountkey\\.json',
  '.*_(?:accesskeys|credentials)\\.csv|(?:(?:my|chrome|brave|microsoft edge) )?passwords?\\.(?:txt|csv|xlsx?|docx?|ods)',
);

/** Matches examples and schemas of settings, public keys, and source code that is only named after a secret. */
const HARMLESS =
  /(?:^|[-_.])(?:example|sample|template|tpl|tmpl|dist|schema)(?:\.(?:env|json|ya?ml|tfvars))?$|\.pub$|^go\.env$|\.d\.[cm]?ts$/;
/** Translations and chart templates have files that are about secrets but hold none. */
const ABOUT_SECRETS =
  /(?:^|\/)(?:locales?|i18n|lang|translations|templates)\/(?:.*\/)?(?:secrets?|credentials|token)\.(?:json|ya?ml)$/i;

/** Editors, file managers and people add these marks to the name of a copy. */
const COPY_MARKS = [
  /(?:~|[-_. ](?:bak|bkp?|backup|old|orig|save|copy|new|tmp|disabled|\d[\d_.t-]*)\d*|\.(?:txt|gz|zip|b64|base64))$/,
  /(?:(?: -)? (?:copy|kopie|copie|copia)(?: \(?\d+\)?)?| ?\(\d+\)| \d+| \([^()]*conflict[^()]*\))(?=\.[^.]*$|$)/,
  /^copy of |^#|#$/g,
];

/** Lists the names of the files for which this name could be an editor's backup or swap file. */
export function listBackupOriginals(name: string): string[] {
  const [, swapped, saved, backedUp] =
    /^(?:\.(.+)\.(?:sw[a-p]|un~)|#(.+)#|(.+?)(?:~|\.~\d+~|\.(?:bak|orig|save)))$/s.exec(name) ?? [];
  return swapped ? [swapped, `.${swapped}`] : [saved ?? backedUp ?? []].flat();
}

/** Yields a name and each name that it could be a copy of. */
function* listOriginalNames(name: string): Generator<string> {
  yield* listBackupOriginals(name);
  for (let rest: string | undefined = name; rest; ) {
    yield rest;
    const longer: string = rest;
    rest = COPY_MARKS.map((mark) => longer.replace(mark, '')).find((shorter) => shorter !== longer);
  }
}

/** Whether people or their tools give this name to a secret, or to a copy of one. */
export function hasSecretName(path: string, directory: boolean): boolean {
  const name = foldName(nameOf(path));
  if (HARMLESS.test(name) || ABOUT_SECRETS.test(path)) return false;
  if (name === 'config.json') return /(?:^|\/)\.docker\/[^/]*$/i.test(path);
  const isSecret = (original: string): boolean =>
    SECRET_DIRECTORIES.test(original) || (!directory && SECRET_FILES.test(original));
  return [...listOriginalNames(name)].some(isSecret);
}
