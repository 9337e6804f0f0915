import './page.css';
import './settings.css';
import type { KeyboardEvent, ReactElement } from 'react';
import { type Section, showSettings, useView } from '../app/view.ts';
import { IsolationSettings } from '../isolation/IsolationSettings.tsx';
import { McpServers } from '../mcp/McpServers.tsx';
import { Routes } from '../network/Routes.tsx';
import { ProjectsPage } from '../projects/ProjectsPage.tsx';
import { RulesPage } from '../rules/RulesPage.tsx';
import { ModelSettings } from './ModelSettings.tsx';
import { Pane } from './Pane.tsx';
import { SandboxSettings } from './SandboxSettings.tsx';
import { StorageSettings } from './StorageSettings.tsx';
import { SECTIONS } from './sections.ts';
import { WindowSettings } from './WindowSettings.tsx';

const ORDER = Object.keys(SECTIONS) as Section[];

const PANES: Record<Section, ReactElement> = {
  models: <ModelSettings />,
  mcp: (
    <Pane title="MCP servers">
      <McpServers />
    </Pane>
  ),
  credentials: (
    <Pane>
      <Routes />
    </Pane>
  ),
  projects: <ProjectsPage />,
  rules: <RulesPage />,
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
              {SECTIONS[section]}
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
