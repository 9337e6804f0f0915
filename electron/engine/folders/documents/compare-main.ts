import { parentPort, workerData } from 'node:worker_threads';
import { MADE_IN_SANDBOX } from '../../../protocol/review.ts';
import { comparisonOf } from './compare.ts';
import { parseReading } from './reading.ts';

const { kind, json } = workerData;
const comparison = comparisonOf(kind, parseReading(Buffer.from(json)));
// The words of a problem are the sandbox's too.
parentPort?.postMessage(comparison.problem ? { ...comparison, notes: [MADE_IN_SANDBOX] } : comparison);
