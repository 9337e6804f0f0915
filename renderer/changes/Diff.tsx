import './diff.css';
import { memo, type ReactElement, type ReactNode, useMemo } from 'react';
import { Capped } from '../kit/Capped.tsx';
import { Exact } from '../kit/Exact.tsx';
import { type DiffLine, linesOf } from './hunks.ts';

const SIGNS: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '−' };

interface Props {
  hunks: string;
  /** The buttons for a hunk's header. */
  controls?(hunk: number): ReactNode;
}

export const Diff = memo(function Diff({ hunks, controls }: Props): ReactElement {
  const lines = useMemo(() => linesOf(hunks), [hunks]);
  return (
    <Capped items={lines} step={400}>
      {(shown) => (
        <table className="diff">
          <tbody>
            {shown.map(({ index, kind, before, after, text, hunk }) => (
              <tr key={index} className={kind}>
                <td className="diff-number">{before}</td>
                <td className="diff-number">{after}</td>
                <td className="diff-sign">{SIGNS[kind]}</td>
                <td className="diff-text">
                  {controls && hunk !== undefined ? (
                    <div className="hunk-head row">
                      <span className="clip grow" title={text}>
                        Part {hunk + 1}
                      </span>
                      {controls(hunk)}
                    </div>
                  ) : (
                    <Exact text={text} />
                  )}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Capped>
  );
});
