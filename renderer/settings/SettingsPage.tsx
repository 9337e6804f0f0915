import './page.css';
import './settings.css';
import type { KeyboardEvent, ReactElement } from 'react';
import { AgentSettings } from '../agents/AgentSettings.tsx';
import { type SettingsSection, showSettings, useView } from '../app/view.ts';
import { HookSettings } from '../inbox/HookSettings.tsx';
import { IsolationSettings } from '../isolation/IsolationSettings.tsx';
import { McpServers } from '../mcp/McpServers.tsx';
import { InstructionsPage } from '../memory/InstructionsPage.tsx';
import { CredentialRoutes } from '../network/CredentialRoutes.tsx';
import { ProjectsPage } from '../projects/ProjectsPage.tsx';
import { RulesPage } from '../rules/RulesPage.tsx';
import { ModelSettings } from './ModelSettings.tsx';
import { SandboxSettings } from './SandboxSettings.tsx';
import { SettingsPane } from './SettingsPane.tsx';
import { StorageSettings } from './StorageSettings.tsx';
import { SETTINGS_SECTIONS } from './sections.ts';
import { WebSearchSettings } from './WebSearchSettings.tsx';
import { WindowSettings } from './WindowSettings.tsx';

const ORDER = Object.keys(SETTINGS_SECTIONS) as SettingsSection[];

const PANES: Record<SettingsSection, ReactElement> = {
  models: <ModelSettings />,
  agents: <AgentSettings />,
  mcp: (
    <SettingsPane title="MCP servers">
      <McpServers />
    </SettingsPane>
  ),
  credentials: (
    <SettingsPane>
      <CredentialRoutes />
    </SettingsPane>
  ),
  search: <WebSearchSettings />,
  instructions: <InstructionsPage />,
  projects: <ProjectsPage />,
  rules: <RulesPage />,
  hook: <HookSettings />,
  sandbox: <SandboxSettings />,
  isolation: <IsolationSettings />,
  storage: <StorageSettings />,
  window: <WindowSettings />,
};

export function SettingsPage(): ReactElement {
  const current = useView((view) => view.section);

  function onKeyDown(event: KeyboardEvent): void {
    const at = ORDER.indexOf(current);
    const index = { ArrowRight: (at + 1) % ORDER.length, ArrowLeft: at - 1, Home: 0, End: -1 }[event.key];
    const next = index === undefined ? undefined : ORDER.at(index);
    if (!next) return;
    showSettings(next);
    document.getElementById(`tab-${next}`)?.focus();
  }

  return (
    <>
      <header className="settings-bar bar">
        <h1>Settings</h1>
        <div className="settings-tabs row" role="tablist" aria-label="Settings" onKeyDown={onKeyDown}>
          {ORDER.map((section) => (
            <button
              key={section}
              id={`tab-${section}`}
              type="button"
              role="tab"
              aria-selected={section === current}
              tabIndex={section === current ? 0 : -1}
              onClick={() => showSettings(section)}
            >
              {SETTINGS_SECTIONS[section]}
            </button>
          ))}
        </div>
      </header>
      <div key={current} className="settings-pane" role="tabpanel" aria-labelledby={`tab-${current}`}>
        {PANES[current]}
      </div>
    </>
  );
}
