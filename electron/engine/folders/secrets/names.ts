import { fold, nameOf } from '../names.ts';

const any = (...choices: string[]): string => `(?:${choices.join('|')})`;
const whole = (...choices: string[]): RegExp => new RegExp(`^${any(...choices)}$`, 's');

/** What people put in a name to tell one version of a file from another. */
const VARIANT = any(
  'prod|production|staging|stage|dev|development|local|live|test|qa|private|personal|work',
  'old|new|bak|backup|orig|copy|\\d+',
);
const SETTINGS = 'json|ya?ml|toml|ini|cfg|conf|properties|txt|csv';

const DIRECTORIES = whole('\\.(?:ssh|gnupg|aws|azure|kube|secrets|password-store)');
const FILES = whole(
  // Variables
  `\\.env(?:rc)?(?:[-_. ].*)?|.*\\.env(?:\\.${VARIANT})?|env[-_.]${VARIANT}|\\.dev\\.vars(?:\\..*)?`,
  // Keys and stores of them
  '.*\\.(?:pem|key|p12|pfx|p8|ppk|jks|keystore|keytab|kdbx?|1pux|keychain(?:-db)?|ovpn|token|secrets?)',
  'id_(?:rsa|dsa|ecdsa|ed25519)(?:[-_][^.]*)?|[^.]*_(?:rsa|dsa|ecdsa|ed25519)|ssh_host_\\w+_key|secring\\.gpg|wallet\\.dat',
  // Terraform and Kubernetes
  '.*\\.(?:tfstate(?:\\..*)?|tfvars(?:\\.json)?)|\\.terraformrc|credentials\\.tfrc\\.json|(?:.*\\.)?kubeconfig(?:\\.ya?ml)?',
  // The logins of tools, and what was typed into shells
  '[._]netrc|\\.(?:npmrc|pypirc|pgpass|git-credentials|htpasswd|dockercfg|s3cfg|boto|my(?:login)?\\.cnf)',
  '\\.vault[-_](?:token|pass(?:word)?)|\\.(?:bash|zsh|psql|mysql)_history',
  // Files that say what they are
  `(?:${VARIANT}[-_.]|\\.)?(?:secrets|credentials)(?:[-_.]${VARIANT})*\\.(?:${SETTINGS})|\\.?credentials|token\\.json`,
  '(?:client_secret|service[-_]account).*\\.json|.*-firebase-adminsdk-.*\\.json|serviceaccountkey\\.json',
  '.*_(?:accesskeys|credentials)\\.csv|(?:(?:my|chrome|brave|microsoft edge) )?passwords\\.(?:txt|csv|xlsx?|docx?|ods)',
);

/** A file that shows which settings there are, or source code that is only named after a secret. */
const HARMLESS = /(?:^|[-_.])(?:example|sample|template|tpl|tmpl|dist|schema)(?:$|\.)|\.pub$|^go\.env$|\.d\.[cm]?ts$/;
const NEVER_HARMLESS = /\.(?:pem|key|p12|pfx|p8|ppk|jks|keystore|kdbx)$/;

/** What editors, file managers and people add to the name of a copy. */
const MARKS_OF_A_COPY = [
  /(?:~|[-_. ](?:bak|bkp?|backup|old|orig|save|copy|new|tmp|disabled|\d[\d_.t-]*)\d*|\.(?:txt|gz|zip|b64|base64))$/,
  /(?:(?: -)? (?:copy|kopie|copie|copia)(?: \(?\d+\)?)?| ?\(\d+\)| \d+| \([^()]*conflict[^()]*\))(?=\.[^.]*$|$)/,
  /^copy of |^#|#$/g,
];

/** A name, then each name that it could be a copy of. */
function* originalsOf(name: string): Generator<string> {
  const swap = /^\.(.+)\.sw[a-p]$/s.exec(name)?.[1];
  if (swap) yield* [swap, `.${swap}`];
  for (let rest: string | undefined = name; rest; ) {
    yield rest;
    const longer: string = rest;
    rest = MARKS_OF_A_COPY.map((mark) => longer.replace(mark, '')).find((shorter) => shorter !== longer);
  }
}

/** Whether people or their tools give this name to a secret, or to a copy of one. */
export function hasSecretName(path: string, directory: boolean): boolean {
  const name = fold(nameOf(path));
  if (HARMLESS.test(name) && !NEVER_HARMLESS.test(name)) return false;
  if (name === 'config.json') return /(?:^|\/)\.docker\/[^/]*$/i.test(path);
  // Source code has folders such as "credentials" and "crypto_rsa".
  const isSecret = (original: string): boolean =>
    DIRECTORIES.test(original) || ((!directory || original.includes('.')) && FILES.test(original));
  return [...originalsOf(name)].some(isSecret);
}
