import type { ReactElement } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Diff } from '../changes/diff/Diff.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ScrollBox } from '../ui/CodeBox.tsx';
import { formatDateTime } from '../ui/format.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';

/** Lists the versions of a project's notes or of the user's instructions, each with what it changed. */
export function MemoryHistory({ project, revision }: { project?: string; revision: number }): ReactElement {
  const { data, error: readError } = useQuery('memory/history', { project }, revision);
  const { busy, error, run } = useMutation();
  const versions = data ?? [];
  return (
    <div className="stack">
      <ErrorNote error={readError ?? error} />
      <ShowMoreList items={versions} step={5}>
        {(shown) =>
          shown.map(({ version, text, savedAt, proposedIn, diff }) => (
            <article key={version} className="stack" aria-label={`Version ${version}`}>
              <div className="row">
                <p className="grow small">
                  <strong>Version {version}</strong>{' '}
                  <span className="muted">
                    {formatDateTime(savedAt)},{' '}
                    {proposedIn === null ? 'by you' : `proposed in “${escapeLine(proposedIn)}”`}
                  </span>
                </p>
                {text !== versions[0]?.text && (
                  <Button
                    className="small"
                    singleClick
                    disabled={busy}
                    onClick={() => run(() => call('memory/restore', { project, version }))}
                  >
                    Bring back
                  </Button>
                )}
              </div>
              <ScrollBox label={`What version ${version} changed`}>
                <Diff hunks={diff} />
              </ScrollBox>
            </article>
          ))
        }
      </ShowMoreList>
    </div>
  );
}
