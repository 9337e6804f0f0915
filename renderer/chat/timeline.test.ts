import { expect, test } from 'vitest';
import { MAIN_AGENT } from '../../electron/protocol/task.ts';
import { indexCheckpointsByRequest } from './rewind/checkpoints.ts';
import { buildTimeline } from './timeline.ts';

test('a superseded tool call stays in the chat, and a superseded offer to apply does not', () => {
  const actions = ['tool', 'apply'].map((kind, position) => ({
    kind,
    position,
    state: 'superseded',
    agent: MAIN_AGENT,
  }));
  expect(buildTimeline({ messages: [], actions }).get(MAIN_AGENT)).toEqual([actions[0]]);
});

test('a request is never led back to a rewound checkpoint', () => {
  const request = (id, position) => ({ id, position, role: 'user', state: 'complete' });
  const checkpoints = [
    { number: 0, position: 0, rewound: false },
    { number: 1, position: 2, rewound: false },
    { number: 2, position: 4, rewound: true },
    { number: 5, position: 8, rewound: false },
  ];
  const found = indexCheckpointsByRequest([request('first', 1), request('edited', 7), request('last', 9)], checkpoints);
  expect([...found].map(([id, { number }]) => `${id} ${number}`)).toEqual(['first 0', 'edited 1', 'last 5']);
});
