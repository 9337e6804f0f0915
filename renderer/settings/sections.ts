import type { SettingsSection } from '../app/view.ts';

export const SETTINGS_SECTIONS: Record<SettingsSection, string> = {
  models: 'Models',
  agents: 'Agents',
  instructions: 'Instructions',
  projects: 'Projects',
  rules: 'Rules',
  mcp: 'MCP servers',
  search: 'Web search',
  credentials: 'Credentials',
  hook: 'Hook',
  sandbox: 'Sandbox',
  isolation: 'Isolation',
  storage: 'Storage',
  window: 'Window',
};
