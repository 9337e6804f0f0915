import { useView } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useInbox } from './store.ts';

/** Tells the engine whenever the user has a task with news before them, in a window that is in front. */
export function markOpenTaskSeen(): void {
  /** An item for changes stays after its turn has been seen, so each event is reported only once. */
  const reported = new Set<string>();

  function check(): void {
    const { page, task, restored } = useView.getState();
    if (!restored || page !== 'task' || task === null || document.hidden || !document.hasFocus()) return;
    const ending = useInbox
      .getState()
      .items?.find((item) => item.task === task && (item.group !== 'waiting' || item.kind === 'changes'));
    if (!ending || reported.has(ending.event)) return;
    reported.add(ending.event);
    call('inbox/see', { task }).catch(() => reported.delete(ending.event));
  }

  useInbox.subscribe(check);
  useView.subscribe(check);
  window.addEventListener('focus', check);
  document.addEventListener('visibilitychange', check);
}
