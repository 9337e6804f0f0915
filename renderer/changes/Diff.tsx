import './diff.css';
import { memo, type ReactElement, useMemo } from 'react';
import { Capped } from '../kit/Capped.tsx';
import { Exact } from '../kit/Exact.tsx';
import { type DiffLine, linesOf } from './hunks.ts';

const SIGNS: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '−' };

export const Diff = memo(function Diff({ hunks }: { hunks: string }): ReactElement {
  const lines = useMemo(() => linesOf(hunks), [hunks]);
  return (
    <Capped items={lines} step={400}>
      {(shown) => (
        <table className="diff">
          <tbody>
            {shown.map(({ index, kind, before, after, text }) => (
              <tr key={index} className={kind}>
                <td className="diff-number">{before}</td>
                <td className="diff-number">{after}</td>
                <td className="diff-sign">{SIGNS[kind]}</td>
                <td className="diff-text">
                  <Exact text={text} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Capped>
  );
});
