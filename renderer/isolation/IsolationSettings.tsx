import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Params } from '../../electron/protocol/methods.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { LineForm } from '../ui/LineForm.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { IsolationList } from './IsolationList.tsx';

export function IsolationSettings(): ReactElement {
  const [saves, setSaves] = useState(0);
  const { data, error } = useQuery('isolation/toolchains', {}, saves);
  const saving = useMutation();
  const change = (params: Params<'isolation/toolchains'>, onDone?: () => void): void =>
    saving.run(async () => {
      await call('isolation/toolchains', params);
      onDone?.();
      setSaves((last) => last + 1);
    });
  return (
    <SettingsPane title="Isolation" about="Each task runs in one of these. Guesthouse never changes that by itself.">
      <IsolationList revision={saves} />
      <section className="panel padded stack" aria-label="Toolchain folders">
        <h3>Toolchain folders</h3>
        <p className="small muted">
          A fence sees only the system's programs. Add the folder of one that lies elsewhere, and every fence can read
          it from its next start, except for the credentials that are found there. Its bin goes on PATH.
        </p>
        {data?.map((path) => (
          <div key={path} className="row">
            <span className="grow">
              <UntrustedLine text={path} />
            </span>
            <Button
              variant="quiet"
              className="small"
              icon={Trash2}
              label={`Remove ${escapeLine(path)}`}
              singleClick
              onClick={() => change({ remove: path })}
            />
          </div>
        ))}
        <LineForm
          label="Folder to add"
          placeholder="~/.rustup"
          verb="Add"
          busy={saving.busy}
          onSubmit={(add, clear) => change({ add: add.trim() }, clear)}
        />
        <ErrorNote error={saving.error ?? error} />
      </section>
    </SettingsPane>
  );
}
