import type { ContentBlock } from '@agentclientprotocol/sdk';
import { MAIN_AGENT, type Message } from '../../../protocol/task.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Database } from '../../store/database.ts';
import { listPictures } from '../../store/tables/pictures.ts';
import type { Chat, StoredMessage } from '../history/chat.ts';
import type { AgentProcess } from './agent-process.ts';
import { buildRecap } from './recap.ts';
import { findSession, saveSession } from './session-table.ts';

const RECAP_SHARE_OF_CONTEXT = 0.25;
const AGENT_COMMAND = /^\/[\w:-]+(\s|$)/;

const NEW_SESSION =
  '[Guesthouse] This session is new. The conversation so far, which the files reflect, was as follows.';
const CUT_OFF = '[Guesthouse] You were cut off, so you may not remember the following.';
const GO_ON = "Go on with the user's request from where you were.";
const REPEAT_APPROVED =
  'You were restarted while the user decided. Make each call that was approved and has not run yet again, exactly as before.';

type PromptServices = { db: Database; chat: Chat; gate: Gate };

interface PromptOptions {
  briefing: string;
  contextSize: number;
  /** The turn's last prompt was cut off, or was interrupted to pass on a refusal. */
  isUnfinished: boolean;
}

export interface Prompt {
  blocks: ContentBlock[];
  /** Once the agent has answered it, the session lacks nothing of the chat. */
  catchesUp: boolean;
}

function toText(text: string): ContentBlock {
  return { type: 'text', text };
}

function toBlocks(db: Database, { id, content }: StoredMessage, takesPictures: boolean): ContentBlock[] {
  const pictures = (takesPictures ? listPictures(db, id) : []).map(
    ({ mediaType, bytes }): ContentBlock => ({
      type: 'image',
      mimeType: mediaType,
      data: Buffer.from(bytes).toString('base64'),
    }),
  );
  return [toText(`${content}\n\n`), ...pictures];
}

/** Whether the user typed one of the agent's own slash commands. Guesthouse's have been expanded by now. */
function isAgentCommand({ role, text, content }: StoredMessage): boolean {
  return role === 'user' && AGENT_COMMAND.test(text) && String(content).startsWith(text);
}

/**
 * Builds the next prompt from the messages that the session has not been sent, and records them as sent. The briefing
 * comes first if it has changed or may have been lost, and then a recap of whatever the session may lack.
 */
export function takePrompt(
  { db, chat, gate }: PromptServices,
  task: string,
  agent: AgentProcess,
  { briefing, contextSize, isUnfinished }: PromptOptions,
): Prompt {
  const listCalls = (): StoredAction[] =>
    gate.actions.listByAgent(task, MAIN_AGENT).filter(({ kind }) => kind === 'tool');
  return db.transaction(() => {
    // A command is sent alone, so it would take the place of the decision that the agent waits for.
    const isQueuedCommand = ({ state, text }: Message): boolean => state === 'queued' && AGENT_COMMAND.test(text);
    if (!isUnfinished || !chat.list(task).some(isQueuedCommand)) chat.deliverQueued(task);
    const stored = findSession(db, task);
    const savedThrough = stored?.savedThrough ?? 0;
    // For a new session, whatever has had no answer counts as unsent.
    const sentThrough =
      stored?.sentThrough ?? Math.max(chat.lastPosition(task, ['assistant']), listCalls().at(-1)?.position ?? 0);
    const isUnsent = ({ position, role }: StoredMessage): boolean => position > sentThrough && role !== 'assistant';
    if (gate.actions.listOpenCalls(task).length > 0) chat.tellAgent(task, MAIN_AGENT, `${REPEAT_APPROVED} ${GO_ON}`);
    else if (!chat.thread(task, MAIN_AGENT).some(isUnsent)) chat.tellAgent(task, MAIN_AGENT, GO_ON);
    const thread = chat.thread(task, MAIN_AGENT);
    const unsent = thread.filter(isUnsent);
    const last = unsent.at(-1) as StoredMessage;
    const needsRecap = savedThrough < sentThrough;
    const session = { id: agent.session, savedThrough, briefing: stored?.briefing ?? '' };

    const [request, ...others] = unsent.filter(({ role }) => role === 'user');
    if (request && others.length === 0 && isAgentCommand(request)) {
      // An agent knows a command only if it stands alone, so the rest is kept for the next prompt.
      const notes = unsent.map(({ id, content }) => String(content).slice(id === request.id ? request.text.length : 0));
      saveSession(db, task, last.id, session);
      chat.tellAgent(task, MAIN_AGENT, notes.join('\n').trim());
      return { blocks: [toText(request.text)], catchesUp: !needsRecap };
    }

    const blocks = session.briefing === briefing && !needsRecap ? [] : [toText(`${briefing}\n\n`)];
    if (needsRecap) {
      const recap = buildRecap(
        thread.filter((message) => message.position > savedThrough && !isUnsent(message)),
        listCalls().filter(({ position }) => position > savedThrough),
        contextSize * RECAP_SHARE_OF_CONTEXT,
      );
      blocks.push(toText(`${stored ? CUT_OFF : NEW_SESSION}\n<recap>\n${recap}\n</recap>\n\n`));
    }
    saveSession(db, task, last.id, { ...session, briefing });
    return {
      blocks: [...blocks, ...unsent.flatMap((each) => toBlocks(db, each, agent.takesPictures))],
      catchesUp: true,
    };
  });
}
