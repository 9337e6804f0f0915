import { ArrowDown, ArrowUp, CaseSensitive, X } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, useEffect, useRef, useState } from 'react';
import { Button } from '../ui/Button.tsx';
import { MAX_MATCHES, type Screen, searchOptions } from './screen.ts';

function formatMatchCount({ resultIndex, resultCount }: { resultIndex: number; resultCount: number }): string {
  if (resultCount === 0) return 'No matches';
  if (resultCount >= MAX_MATCHES) return `${MAX_MATCHES}+`;
  return resultIndex < 0 ? String(resultCount) : `${resultIndex + 1} of ${resultCount}`;
}

/** The terminal's search bar. It searches backwards from the end, where the latest output is. */
export function FindBar({ screen, onClose }: { screen: Screen; onClose(): void }): ReactElement {
  const { search, terminal } = screen;
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState('');
  const [matchCase, setMatchCase] = useState(false);
  const [found, setFound] = useState('');

  useEffect(() => {
    input.current?.focus();
    const listener = search.onDidChangeResults((results) => setFound(formatMatchCount(results)));
    return () => listener.dispose();
  }, [search]);

  useEffect(() => {
    terminal.clearSelection();
    search.findPrevious(text, searchOptions(matchCase));
    return () => search.clearDecorations();
  }, [search, terminal, text, matchCase]);

  const earlier = (): void => void search.findPrevious(text, searchOptions(matchCase));
  const later = (): void => void search.findNext(text, searchOptions(matchCase));

  function onKeyDown(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing || !['Enter', 'Escape'].includes(event.key)) return;
    event.preventDefault();
    if (event.key === 'Escape') onClose();
    else if (event.shiftKey) later();
    else earlier();
  }

  return (
    <div className="terminal-find row small">
      <input
        ref={input}
        className="input"
        aria-label="Find in the terminal"
        placeholder="Find"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <span className="muted" role="status">
        {text && found}
      </span>
      <Button
        variant="quiet"
        icon={CaseSensitive}
        label="Match case"
        aria-pressed={matchCase}
        onClick={() => setMatchCase(!matchCase)}
      />
      <Button variant="quiet" icon={ArrowUp} label="Earlier match" onClick={earlier} />
      <Button variant="quiet" icon={ArrowDown} label="Later match" onClick={later} />
      <Button variant="quiet" icon={X} label="End the search" onClick={onClose} />
    </div>
  );
}
