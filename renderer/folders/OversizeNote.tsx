import type { ReactElement } from 'react';
import { create } from 'zustand';
import type { Oversize } from '../../electron/protocol/failure.ts';
import { formatFolderPart } from '../../electron/protocol/format.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Bullets } from '../ui/Bullets.tsx';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';

/** Counts the offers that the user has taken, so that other views of the same folder can refresh. */
export const useKeepOutCount = create(() => 0);

/** What follows once the parts are kept out. The verb completes the button's label: "Keep out and start". */
export interface NextStep {
  verb: string;
  run(): unknown;
}

export function KeepOutButton({ oversize, next }: { oversize: Oversize; next?: NextStep }): ReactElement {
  const { busy, error, run } = useMutation(toast);
  async function keepOut(): Promise<void> {
    for (const { path } of oversize.parts)
      await call('folder/override', { path: oversize.folder, entry: path, choice: 'exclude' });
    useKeepOutCount.setState((count) => count + 1, true);
    await next?.run();
  }
  return (
    <>
      <div className="row">
        <Button variant="primary" singleClick disabled={busy} onClick={() => run(keepOut)}>
          {next ? `Keep out and ${next.verb}` : `Keep ${oversize.parts.length === 1 ? 'it' : 'them'} out`}
        </Button>
        <span className="small muted grow">
          This holds for every task with this folder. Your files stay where they are.
        </span>
      </div>
      <ErrorNote error={error} />
    </>
  );
}

/** Says why a folder does not fit, and offers to keep its largest parts out. */
export function OversizeNote({ oversize, next }: { oversize: Oversize; next?: NextStep }): ReactElement {
  const { reason, parts, fitsWithout } = oversize;
  const lead = fitsWithout ? 'It fits without:' : 'Its largest parts are:';
  return (
    <Callout tone="bad">
      <div className="stack">
        <p>
          {escapeLine(reason)} {parts.length > 0 && lead}
        </p>
        {parts.length > 0 && <Bullets items={parts.map((part) => escapeLine(formatFolderPart(part)))} />}
        {fitsWithout && <KeepOutButton oversize={oversize} next={next} />}
      </div>
    </Callout>
  );
}
