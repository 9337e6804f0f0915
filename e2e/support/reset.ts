/**
 * Removes what a test has set up in an engine. The task `kept` stays, but its turn, jobs and terminals are stopped and
 * its changes discarded.
 */
export async function resetEngine(world, kept?) {
  const { call } = world;
  await call('hook/remove', {});
  for (const { id } of await call('schedule/list', {})) await call('schedule/remove', { id });
  for (const { id } of await call('task/list', {})) if (id !== kept) await call('task/remove', { task: id, yes: true });
  if (kept) {
    const { terminals, jobs } = await call('task/stop', { task: kept });
    for (const { number } of terminals) await call('terminal/close', { task: kept, terminal: number });
    for (const { number, state } of jobs) if (state === 'running') await call('job/stop', { task: kept, job: number });
    await call('task/configure', { task: kept, mode: 'sandbox' });
    await call('changes/discard', { task: kept });
  }
  if ((await call('search/read', {})).service) await call('search/remove', {});
  await call('trash/empty', { yes: true });
  await call('memory/save', { text: '' });
  for (const { name } of await call('prompt/list', {})) await call('prompt/remove', { name });
  for (const { name } of (await call('agent/list', {})).custom) await call('agent/remove', { name });
  for (const { id } of await call('mcp/list', {})) await call('mcp/remove', { id });
  for (const { name } of await call('route/list', {})) await call('route/remove', { route: name });
  for (const { id } of await call('permission/list', {})) await call('permission/revoke', { id });
}
