import type { VendorAgentName } from '../../../../protocol/agents.ts';

const COMMANDS: Record<VendorAgentName, readonly string[]> = {
  claude: ['claude-agent-acp', '--cli', 'auth', 'login', '--claudeai'],
  codex: ['codex', 'login', '--device-auth'],
  gemini: ['gemini'],
  opencode: ['opencode', 'auth', 'login'],
};

/** `programs` is the folder in the sandbox that holds the agent's `node_modules`. */
export function getSignInCommand(name: VendorAgentName, programs: string): string[] {
  const [program, ...rest] = COMMANDS[name];
  return [`${programs}/node_modules/.bin/${program}`, ...rest];
}
