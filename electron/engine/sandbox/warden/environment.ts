import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getCACertificates } from 'node:tls';
import { buildToolVariables, listMirrorFiles } from '../build-tools.ts';
import type { GuestNetwork, RouteSettings, SandboxLayout } from '../sandbox.ts';
import { readUserTimeZone, type TimeZone, ZONEINFO } from '../timezone/zone.ts';

const AGENT_EMAIL = 'agent@guesthouse.invalid';
const BASE_GIT_CONFIG = `[user]\nname = Guesthouse agent\nemail = ${AGENT_EMAIL}\n[core]\nquotepath = false\n[init]\ndefaultBranch = main\n`;
const HOST_GIT_INCLUDES = '[include]\npath = /etc/gitconfig\npath = /opt/homebrew/etc/gitconfig\n';

/** These variables are the engine's own, or would bypass the proxy, or would point git at another repository. */
const NOT_INHERITED =
  /^(GUESTHOUSE_(HOME|CACHE)|UV_THREADPOOL_SIZE|(OLD)?PWD|(all|ALL)_(proxy|PROXY)|GIT_(?!SSH|ASKPASS).*)$/;

export interface EnvironmentOptions {
  layout: Omit<SandboxLayout, 'setRoutes'>;
  /** The folder of settings files that commands can read. A file is in place for every command that starts later. */
  settingsFolder: { inside: string; write(name: string, content: string | Buffer): void };
  /** Runs before each command of a sandbox with a system of its own, and sets its zone. Any other is given `TZ`. */
  prepareSystem?(zone: TimeZone): void;
  network: GuestNetwork;
  proxyPort: number;
  /** The variables that a confined command starts with. `inherit` means the engine's own environment. */
  base: Record<string, string> | 'inherit';
}

function setAll(names: string, value: string): Record<string, string> {
  return Object.fromEntries(names.split(' ').map((name) => [name, value]));
}

function getInheritedVariables(): Record<string, string> {
  const entries = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name));
  return { ...(Object.fromEntries(entries) as Record<string, string>), GIT_COMMITTER_EMAIL: AGENT_EMAIL };
}

/** The variables and settings files that the commands of a warden start with. */
export class CommandEnvironment {
  readonly layout: SandboxLayout;
  readonly variables: Readonly<Record<string, string>>;
  readonly #options: EnvironmentOptions;
  #prelude = '';

  constructor(options: EnvironmentOptions) {
    const { layout, settingsFolder: run, network, proxyPort, base } = options;
    this.#options = options;
    this.layout = { ...layout, setRoutes: (settings) => this.#setRoutes(settings) };
    const bundle = `${run.inside}/authorities.pem`;
    const fenced = {
      ...setAll('SSL_CERT_FILE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE', bundle),
      ...buildToolVariables(network, { proxyPort, home: layout.home, folder: run.inside, bundle }),
      npm_config_globalconfig: `${run.inside}/npmrc`,
      ...network.variables,
    };
    this.variables = {
      ...(base === 'inherit' ? getInheritedVariables() : { ...base, ...fenced }),
      ...setAll('http_proxy https_proxy HTTP_PROXY HTTPS_PROXY', `http://127.0.0.1:${proxyPort}`),
      ...setAll('no_proxy NO_PROXY', 'localhost,127.0.0.1,::1'),
      ...setAll('NODE_USE_ENV_PROXY PYTHONDONTWRITEBYTECODE PIP_DISABLE_PIP_VERSION_CHECK', '1'),
      // A connection may wait a minute for the user's approval.
      PIP_TIMEOUT: '90',
      npm_config_update_notifier: 'false',
      GIT_CONFIG_SYSTEM: `${run.inside}/gitconfig`,
      // The data folder may lie inside a repository, such as one of dotfiles, which git must not find.
      GIT_CEILING_DIRECTORIES: [layout.work, dirname(layout.home)].join(':'),
    };
  }

  async writeSettings(): Promise<void> {
    const usual = getCACertificates('bundled').join('\n');
    this.#options.settingsFolder.write('authorities.pem', `${usual}\n${this.#options.network.authorities}`);
    for (const [name, text] of Object.entries(listMirrorFiles(this.#options.network)))
      this.#options.settingsFolder.write(name, text);
    await this.#setRoutes({ git: '', npm: '', shell: '' });
  }

  /** Returns the variable that gives a command the user's current time zone. It may write the file that `TZ` names. */
  prepareTimeZone(): { TZ?: string } {
    const { base, settingsFolder, prepareSystem } = this.#options;
    prepareSystem?.(readUserTimeZone());
    // With full access a command sees the system's setting, and follows its changes.
    if (prepareSystem || (base === 'inherit' && process.env.TZ === undefined)) return {};
    const { name, file } = readUserTimeZone();
    if (name && existsSync(join(ZONEINFO, name))) return { TZ: name };
    this.#options.settingsFolder.write('localtime', file);
    return { TZ: `:${settingsFolder.inside}/localtime` };
  }

  withRoutes(argv: readonly string[]): readonly string[] {
    return this.#prelude ? ['/bin/sh', '-c', `${this.#prelude}exec "$@"`, 'sh', ...argv] : argv;
  }

  async #setRoutes({ git, npm, shell }: RouteSettings): Promise<void> {
    this.#options.settingsFolder.write(
      'gitconfig',
      BASE_GIT_CONFIG + (this.#options.base === 'inherit' ? HOST_GIT_INCLUDES : '') + git,
    );
    this.#options.settingsFolder.write('npmrc', npm);
    this.#prelude = shell;
  }
}
