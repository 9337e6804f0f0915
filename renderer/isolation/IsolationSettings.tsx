import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Params } from '../../electron/protocol/methods.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Name } from '../kit/Exact.tsx';
import { LineForm } from '../kit/LineForm.tsx';
import { Pane } from '../settings/Pane.tsx';
import { Isolations } from './Isolations.tsx';

export function IsolationSettings(): ReactElement {
  const [saves, setSaves] = useState(0);
  const { data, error } = useQuery('isolation/toolchains', {}, saves);
  const saving = useAttempt();
  const change = (params: Params<'isolation/toolchains'>, onDone?: () => void): void =>
    saving.run(async () => {
      await call('isolation/toolchains', params);
      onDone?.();
      setSaves((last) => last + 1);
    });
  return (
    <Pane title="Isolation" about="Each task runs in one of these. Guesthouse never changes that by itself.">
      <Isolations revision={saves} />
      <section className="panel padded stack" aria-label="Toolchain folders">
        <h3>Toolchain folders</h3>
        <p className="small muted">
          A fence sees only the system's programs. Add the folder of one that lies elsewhere, and every fence can read
          it from its next start, except for the credentials that are found there. Its bin goes on PATH.
        </p>
        {data?.map((path) => (
          <div key={path} className="row">
            <span className="grow">
              <Name text={path} />
            </span>
            <Button
              variant="quiet"
              className="small"
              icon={Trash2}
              label={`Remove ${visibleLine(path)}`}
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
        <Trouble error={saving.error ?? error} />
      </section>
    </Pane>
  );
}
