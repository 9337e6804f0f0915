import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { Chat } from '../../electron/engine/agent/history/chat.ts';
import { addCheckpoint } from '../../electron/engine/folders/history/checkpoints.ts';
import { Database } from '../../electron/engine/store/database.ts';
import { MAIN_AGENT } from '../../electron/protocol/task.ts';
import type { UiScenario } from './stalls.ts';

const MESSAGES = 2000;

function createReply(turn: number): string {
  return [
    `## Step ${turn}\n\nThe fault is in \`total\`, which **subtracts** each price. ${'It is an easy slip. '.repeat(10)}`,
    '- Read the test\n- Mend the sum\n- Run it again',
    `\`\`\`ts\n${'const total = prices.reduce((sum, price) => sum + price, 0);\n'.repeat(6)}\`\`\``,
    '| File | Lines |\n| --- | --- |\n| total.ts | 3 |\n| total.test.ts | 12 |',
  ].join('\n\n');
}

function fillChat(home: string, task: string): void {
  const db = new Database(join(home, 'guesthouse.db'));
  const chat = new Chat(db);
  db.transaction(() => {
    for (let turn = 1; turn <= MESSAGES / 2; turn++) {
      chat.addPrompt(task, MAIN_AGENT, `Request ${turn}`, 'complete');
      const draft = chat.startDraft(task, MAIN_AGENT, 'compatible/mock');
      draft.appendText(createReply(turn));
      draft.savePartial();
      addCheckpoint(db, task, `Request ${turn}`);
    }
  });
  db.close();
}

export const chatScenario: UiScenario = {
  title: `Stall in a chat of ${MESSAGES} messages`,

  async prepare({ home, env, cli, resources }) {
    const model = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 40, latency: 20 });
    const content = `${Array.from({ length: 20 }, (_, at) => createReply(-at)).join('\n\n')}\n\nThat is all.`;
    model.addFixture({ match: { predicate: () => true }, response: { content } });
    env.GUESTHOUSE_MODEL_URL = `${await model.start()}/v1`;
    resources.defer(() => model.stop());
    const { task } = JSON.parse(await cli('--json', 'new', '--model', 'compatible/mock'));
    await cli('models', 'use', 'compatible/mock', '--context', '2000000', '--no-test');
    await cli('engine', 'stop');
    fillChat(home, task);
    await cli('exec', task, '--', 'true');
  },

  createSteps(page) {
    const [chat, box] = [page.locator('.chat'), page.locator('.composer textarea')];
    async function shown(text: string): Promise<void> {
      const check = `document.querySelector('.chat')?.textContent.includes(${JSON.stringify(text)})`;
      while (!(await page.evaluate(check))) await page.waitForTimeout(500);
    }
    return {
      'Open the task': async () => {
        await page.locator('.task-link').click();
        await shown(`Step ${MESSAGES / 2}`);
      },
      'Scroll up by the wheel': async () => {
        await chat.hover();
        for (let turn = 0; turn < 40; turn++) await page.mouse.wheel(0, -500);
      },
      'Go back to the first message': async () => {
        const toTop =
          "{ const chat = document.querySelector('.chat'); chat.scrollTop = 0; !chat.querySelector('.earlier') }";
        while (!(await page.evaluate(toTop))) await page.waitForTimeout(30);
      },
      'Type a message': () => box.pressSequentially('Now sum it all up', { delay: 50 }),
      'Stream a long reply': async () => {
        await box.press('Enter');
        await shown('That is all.');
      },
      'Search all tasks': () => page.locator('.task-search input').pressSequentially('request 99', { delay: 50 }),
      'Leave the task': () => page.locator('nav > .nav-link').first().click(),
    };
  },
};
