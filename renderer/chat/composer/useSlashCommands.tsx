import { type KeyboardEvent, type ReactElement, type RefObject, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Params } from '../../../electron/protocol/methods.ts';
import { COMMAND_ORIGIN_LABELS, type SlashCommand } from '../../../electron/protocol/slash-commands.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { useQuery } from '../../engine/useQuery.ts';
import { Listbox, type ListboxState, useListbox } from '../../ui/Listbox.tsx';

interface CommandMenu extends Pick<ListboxState, 'inputProps' | 'handleKey'> {
  list: ReactElement | null;
  /** Finds the command's name at the caret. Call this whenever the text or the caret may have changed. */
  update(): void;
  close(): void;
}

/** The exact name comes first, then the names that start with the text, and then those that contain it. */
function findMatches(commands: readonly SlashCommand[], typed: string): SlashCommand[] {
  const text = typed.toLowerCase();
  const rank = ({ name }: SlashCommand): number => (name === typed ? 0 : name.toLowerCase().startsWith(text) ? 1 : 2);
  return commands.filter(({ name }) => name.toLowerCase().includes(text)).sort((a, b) => rank(a) - rank(b));
}

function CommandOption({ command }: { command: SlashCommand }): ReactElement {
  return (
    <>
      <code className="command-usage clip">
        /{escapeLine(command.name)} <span className="muted">{escapeLine(command.argumentHint)}</span>
      </code>
      <span className="command-description clip small muted">{escapeLine(command.description)}</span>
      <span className="command-origin small muted">{COMMAND_ORIGIN_LABELS[command.origin]}</span>
    </>
  );
}

/** Suggests commands while the user types a "/" word at the very start of a text area. */
export function useSlashCommands(
  area: RefObject<HTMLTextAreaElement | null>,
  scope: Params<'command/list'>,
  draft: string,
  setText: (text: string) => void,
): CommandMenu {
  const [typed, setTyped] = useState<string | null>(null);
  const [isDismissed, setDismissed] = useState(false);
  // A draft that has been sent is cleared without any event in the text area.
  const isOpen = typed !== null && !isDismissed && draft.startsWith(`/${typed}`);
  const { data, stale } = useQuery('command/list', isOpen ? scope : null);
  const matches = isOpen && !stale ? findMatches(data ?? [], typed) : [];

  const listbox = useListbox(matches.length, typed ?? '', (index) => {
    const [element, command] = [area.current, matches[index]];
    if (!element || !command) return;
    const before = `/${command.name} `;
    flushSync(() => setText(before + element.value.slice(element.selectionStart).replace(/^ /, '')));
    element.setSelectionRange(before.length, before.length);
    setTyped(null);
  });

  function update(): void {
    const { value = '', selectionStart: caret = 0 } = area.current ?? {};
    const text = /^\/([^\s/]*)$/.exec(value.slice(0, caret))?.[1] ?? null;
    setTyped(text);
    if (text === null) setDismissed(false);
  }

  function handleKey(event: KeyboardEvent): boolean {
    if (matches.length === 0) return false;
    // A name that is already complete needs no picking, so Enter sends it.
    if (event.key === 'Enter' && matches[listbox.active]?.name === typed) return false;
    if (event.key === 'Escape') setDismissed(true);
    else if (event.key === 'Tab' && !event.shiftKey) listbox.pick(listbox.active);
    else return listbox.handleKey(event);
    event.preventDefault();
    return true;
  }

  const options = matches.map((command) => ({ key: command.name, content: <CommandOption command={command} /> }));
  const list =
    matches.length > 0 ? (
      <div className="mentions floating">
        <Listbox label="Commands" listbox={listbox} options={options} />
      </div>
    ) : null;
  return { list, inputProps: listbox.inputProps, handleKey, update, close: () => setTyped(null) };
}
