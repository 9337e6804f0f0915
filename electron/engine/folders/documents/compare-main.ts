import { parentPort, workerData } from 'node:worker_threads';
import { comparisonOf } from './compare.ts';
import { parseReading } from './reading.ts';

const { kind, json } = workerData;
parentPort?.postMessage(comparisonOf(kind, parseReading(Buffer.from(json))));
