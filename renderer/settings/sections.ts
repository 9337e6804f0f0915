import type { Section } from '../app/view.ts';

export const SECTIONS: Record<Section, string> = {
  models: 'Models',
  projects: 'Projects',
  rules: 'Rules',
  mcp: 'MCP servers',
  credentials: 'Credentials',
  sandbox: 'Sandbox',
  isolation: 'Isolation',
  storage: 'Storage',
  window: 'Window',
};
