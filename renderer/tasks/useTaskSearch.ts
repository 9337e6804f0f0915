import { useEffect, useRef, useState } from 'react';
import type { EngineEvent } from '../../electron/protocol/events.ts';
import type { Result } from '../../electron/protocol/methods.ts';
import { useEngine, useOverview } from '../engine/store.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

const AFTER_TYPING_MS = 150;
const AFTER_CHANGE_MS = 1000;

function changesMessages(event: EngineEvent): boolean {
  if (event.type === 'message/updated') return event.message.state !== 'streaming';
  return event.type === 'task/rewound' || (event.type === 'action/updated' && event.action.tool === 'offer_file');
}

/**
 * Searches the tasks, and does so again when the text, a task's name or a chat changes. A search reads every chat, so
 * the next one waits for the last one's answer. `stale` is true only while the results are those of another text.
 */
export function useTaskSearch(text: string): Query<Result<'task/search'>> {
  const peer = useEngine((state) => state.peer);
  const names = useOverview(({ tasks }) =>
    tasks.map(({ id, title, project }) => `${id} ${project} ${title}`).join('\n'),
  );
  const [chatEdits, setChatEdits] = useState(0);
  useEffect(() => peer?.on('event', ({ event }) => changesMessages(event) && setChatEdits((last) => last + 1)), [peer]);

  const wanted = { text, names, chatEdits };
  const latest = useRef(wanted);
  useEffect(() => {
    latest.current = wanted;
  });
  const [asked, setAsked] = useState({ ...wanted, round: 0, isNewText: true });
  const query = useQuery('task/search', { text: asked.text }, asked.round);
  const isNewText = text !== asked.text;
  const isDue = !query.stale && (isNewText || names !== asked.names || chatEdits !== asked.chatEdits);

  // Further changes do not restart the timer, so that a busy chat cannot put the search off for ever.
  useEffect(() => {
    if (!isDue) return;
    const ask = (): void => setAsked(({ round }) => ({ ...latest.current, round: round + 1, isNewText }));
    const timer = setTimeout(ask, isNewText ? AFTER_TYPING_MS : AFTER_CHANGE_MS);
    return () => clearTimeout(timer);
  }, [isDue, isNewText]);

  return { ...query, stale: isNewText || (query.stale && asked.isNewText) };
}
