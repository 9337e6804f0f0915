import { VENDOR_AGENTS, type VendorAgentName } from '../../../../protocol/agents.ts';

// The files in which these commands keep a token are listed in vm-images/guest/files/sign_ins.py.

interface SignIn {
  /** The program in `node_modules/.bin`, and its arguments. */
  command: readonly [string, ...string[]];
  variables: Readonly<Record<string, string>>;
  /** A shell command to run first. */
  preparation?: string;
  /** What the user has to do, and the hosts that the network gate will ask about. */
  advice: string;
}

const GEMINI_SETTINGS_PATH = '/run/guesthouse-gemini/sign-in.json';
const GEMINI_SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: 'oauth-personal' } },
};

const SIGN_INS: Record<VendorAgentName, SignIn> = {
  claude: {
    command: ['claude-agent-acp', '--cli', 'auth', 'login', '--claudeai'],
    variables: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_AUTOUPDATER: '1',
      DISABLE_ERROR_REPORTING: '1',
      DISABLE_TELEMETRY: '1',
    },
    advice: 'Open the link in your browser, and paste its code here. Allow platform.claude.com and api.anthropic.com.',
  },
  codex: {
    command: [
      'codex',
      ...['analytics.enabled=false', 'otel.metrics_exporter=none', 'check_for_update_on_startup=false'].flatMap(
        (setting) => ['-c', setting],
      ),
      'login',
      '--device-auth',
    ],
    variables: {},
    advice:
      'Allow auth.openai.com. Then open the link in your browser, and enter the code there. Its work needs chatgpt.com.',
  },
  gemini: {
    // It has no command for signing in, but does so at each start. This option makes it end afterwards.
    command: ['gemini', '--list-extensions'],
    variables: {
      GEMINI_CLI_NO_RELAUNCH: 'true',
      GEMINI_CLI_SYSTEM_SETTINGS_PATH: GEMINI_SETTINGS_PATH,
      NO_BROWSER: 'true',
    },
    // It reads system settings only from a file that root owns.
    preparation: `echo '${JSON.stringify(GEMINI_SETTINGS)}' | sudo install -D -m 644 /dev/stdin ${GEMINI_SETTINGS_PATH}`,
    advice:
      'Open the link in your browser, and paste its code here. Allow oauth2.googleapis.com, www.googleapis.com and cloudcode-pa.googleapis.com.',
  },
  opencode: {
    command: ['opencode', 'auth', 'login', '--pure'],
    variables: { OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_DISABLE_MODELS_FETCH: '1' },
    advice: "Choose a provider, and a headless method if it has several. Allow that provider's hosts.",
  },
};

/** `programs` is the folder in the sandbox that holds the agent's `node_modules`. */
export function getSignInCommand(name: VendorAgentName, programs: string): string[] {
  const { command, variables, preparation, advice } = SIGN_INS[name];
  const [program, ...options] = command;
  const notice = `This is ${VENDOR_AGENTS[name].label}'s own sign-in. Your token will be in this task's sandbox, where the agent and all that it runs can read it.\n${advice}\n`;
  // It starts in an empty folder, since a project's settings could send the sign-in elsewhere.
  const steps = ['printf "%s\\n" "$0"', 'cd "$(mktemp -d)"', ...(preparation ? [preparation] : []), 'exec env "$@"'];
  const assignments = Object.entries(variables).map(([key, value]) => `${key}=${value}`);
  return [
    'sh',
    '-c',
    steps.join(' && '),
    notice,
    ...assignments,
    `${programs}/node_modules/.bin/${program}`,
    ...options,
  ];
}
