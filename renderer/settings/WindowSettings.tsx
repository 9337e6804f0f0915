import { Fragment, type ReactElement, useState } from 'react';
import { APP_COMMAND_ENTRIES, THEMES } from '../../electron/protocol/desktop/app-commands.ts';
import { formatShortcut } from '../app/commands.ts';
import { useView } from '../app/view.ts';
import { bridge } from '../engine/transport.ts';
import { Button } from '../ui/Button.tsx';
import { Segmented } from '../ui/Field.tsx';
import { SettingsPane } from './SettingsPane.tsx';
import { StartAtLogin } from './StartAtLogin.tsx';

const PERMISSIONS = {
  default: 'Your browser can tell you when a decision waits or a turn ends.',
  granted: 'Your browser tells you when a decision waits or a turn ends.',
  denied: "Notifications are blocked. Allow them in your browser's settings for this page.",
};

function BrowserNotifications(): ReactElement {
  const [permission, setPermission] = useState(window.Notification?.permission ?? 'denied');
  return (
    <div className="row">
      <p className="grow">Light and dark follow your browser. {PERMISSIONS[permission]}</p>
      {permission === 'default' && (
        <Button onClick={() => void Notification.requestPermission().then(setPermission)}>Allow notifications</Button>
      )}
    </div>
  );
}

export function WindowSettings(): ReactElement {
  const theme = useView((view) => view.theme);
  return (
    <SettingsPane title="Window">
      <section className="panel padded stack" aria-label="Appearance">
        <h3>Appearance</h3>
        {bridge ? (
          <Segmented
            label="Theme"
            value={theme}
            options={THEMES}
            onChange={(next) => useView.setState({ theme: next })}
          />
        ) : (
          <BrowserNotifications />
        )}
      </section>
      <StartAtLogin hasDetails />
      <section className="panel padded stack" aria-label="Shortcuts">
        <h3>Shortcuts</h3>
        <dl className="figures">
          {APP_COMMAND_ENTRIES.map(
            ([name, { label, keys }]) =>
              keys && (
                <Fragment key={name}>
                  <dt>{label}</dt>
                  <dd>{formatShortcut(keys)}</dd>
                </Fragment>
              ),
          )}
        </dl>
      </section>
    </SettingsPane>
  );
}
