import type { ReactElement, ReactNode } from 'react';
import type { SurveyResult } from '../../electron/protocol/changes.ts';
import { formatBytes } from '../../electron/protocol/format.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

interface RowProps {
  name: string;
  reason: string;
  tone?: string;
  amount?: string;
  children: ReactNode;
}

function Row({ name, reason, tone = 'muted', amount, children }: RowProps): ReactElement {
  return (
    <tr>
      <th scope="row">
        <UntrustedLine text={name} />
      </th>
      <td className={tone}>{escapeLine(reason)}</td>
      <td className="amount muted">{amount}</td>
      <td className="amount">{children}</td>
    </tr>
  );
}

interface Props {
  survey: SurveyResult;
  disabled: boolean;
  onLetIn(path: string): void;
  onReset(path: string): void;
}

/** Lists a folder's withheld paths, the secrets in its git history, and the user's overrides. */
export function WithheldPaths({ survey, disabled, onLetIn, onReset }: Props): ReactElement | null {
  const { withheld, history, overrides, more } = survey;
  if (withheld.length + history.length + overrides.length === 0) return null;
  const listed = new Set(withheld.map(({ path }) => path));
  const keptOut = new Set(overrides.filter(({ choice }) => choice === 'exclude').map(({ path }) => path));
  const buttonProps = { className: 'small', variant: 'quiet', singleClick: true, disabled } as const;

  const reset = (path: string): ReactElement => (
    <Button
      {...buttonProps}
      aria-label={`Reset ${escapeLine(path)}`}
      title="Drop your choice"
      singleClick
      onClick={() => onReset(path)}
    >
      Reset
    </Button>
  );
  const letIn = (path: string): ReactElement => (
    <Button {...buttonProps} aria-label={`Let in ${escapeLine(path)}`} singleClick onClick={() => onLetIn(path)}>
      Let in
    </Button>
  );

  return (
    <div className="exceptions small">
      <ShowMoreList items={withheld} step={100}>
        {(shown) => (
          <table aria-label="Withheld paths and your choices">
            <tbody>
              {overrides
                .filter(({ path, choice }) => choice === 'include' || !listed.has(path))
                .map(({ path, choice }) => (
                  <Row
                    key={`override ${path}`}
                    name={path}
                    reason={choice === 'include' ? 'Let in by you' : 'Kept out by you, with all that it matches'}
                    tone={choice === 'include' ? 'accent' : 'muted'}
                  >
                    {reset(path)}
                  </Row>
                ))}
              {history.map(({ path, commit, reason }) => (
                <Row
                  key={`history ${path} ${commit}`}
                  name={path ?? 'A message in git'}
                  reason={`${reason}, in ${commit ? `commit ${commit}` : "git's history"}`}
                  tone="warn"
                >
                  {path !== null && letIn(path)}
                </Row>
              ))}
              {shown.map((entry) => (
                <Row
                  key={entry.path}
                  name={entry.folder ? `${entry.path}/` : entry.path}
                  reason={entry.reason}
                  tone={entry.secret ? 'warn' : 'muted'}
                  amount={`${entry.partial ? 'over ' : ''}${formatBytes(entry.bytes)}`}
                >
                  {keptOut.has(entry.path) ? reset(entry.path) : entry.overridable && letIn(entry.path)}
                </Row>
              ))}
            </tbody>
          </table>
        )}
      </ShowMoreList>
      {more > 0 && <p className="muted">And {more.toLocaleString('en')} more, which are not listed.</p>}
    </div>
  );
}
