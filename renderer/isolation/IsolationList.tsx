import { findIsolationMismatch } from '../../electron/protocol/agent-cautions.ts';
import { Bullets } from '../ui/Bullets.tsx';
import { WarningNote } from '../ui/Callout.tsx';
import './isolation.css';
import { type ReactElement, useReducer, useState } from 'react';
import type { ProjectSelector } from '../../electron/protocol/containers.ts';
import {
  describeIsolationStatus,
  hasFullAccess,
  ISOLATIONS,
  type IsolationReport,
  listOpenProbes,
  PROBE_LABELS,
  type SelfTest,
  sortByStrength,
} from '../../electron/protocol/isolation.ts';
import type { Isolation, TaskAgent } from '../../electron/protocol/task.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { ContainerPlace } from './ContainerPlace.tsx';
import { ISOLATION_ICONS } from './icons.ts';

interface ChoiceProps {
  current?: Isolation;
  agent?: TaskAgent | null;
  /** This leaves out full access. */
  isUnattended?: boolean;
  /** The project or the task whose containers are meant. Without it, their machine and image cannot be chosen. */
  selector?: ProjectSelector;
  /** Without this callback, the list has no "Use" buttons. */
  onChoose?(isolation: Isolation): void;
}

function Probes({ test }: { test: SelfTest }): ReactElement {
  return (
    <table className="probes small" aria-label="Self-test">
      <tbody>
        {test.probes.map(({ name, result, detail }) => (
          <tr key={name}>
            <th scope="row">{PROBE_LABELS[name]}</th>
            <td>
              <span className={`tag ${result === 'open' ? 'bad' : 'good'}`} title={escapeLine(detail)}>
                {result}
              </span>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface RowProps extends ChoiceProps {
  known: IsolationReport;
  onPlaceChanged(): void;
}

function Row({ known, current, agent = null, selector, onChoose, onPlaceChanged }: RowProps): ReactElement {
  const [tested, setTested] = useState<IsolationReport | null>(null);
  const testing = useMutation();
  const report = tested ?? known;
  const { name, mechanism, available, verified, problem, limits = [], confinement, selfTest } = report;
  const { label, summary, hasOwnKernel } = ISOLATIONS[name];
  const Icon = ISOLATION_ICONS[name];
  const isFull = hasFullAccess(name);
  const hasFailedTest = !isFull && listOpenProbes(report).length > 0;
  const mismatch = findIsolationMismatch(agent, name);
  const showsTest = tested !== null || name === current || hasFailedTest;
  return (
    <li className="stack" aria-label={label}>
      <div className="row">
        <Icon className={isFull ? 'bad' : available ? 'accent' : 'muted'} />
        <div className="grow">
          <strong>{label}</strong>
          <p className="small muted">{summary}</p>
          {mismatch && <p className="small warn">{mismatch}</p>}
        </div>
        {name === current && <span className={`tag ${isFull ? 'bad' : 'accent'}`}>In use</span>}
        {name !== current && onChoose && (
          <Button
            aria-label={`Use ${label}`}
            disabled={(!available && !hasOwnKernel) || mismatch !== null}
            onClick={() => onChoose(name)}
          >
            Use
          </Button>
        )}
      </div>
      <div className="isolation-detail stack small">
        <div className="row">
          <p className="grow" role="status">
            {available && <span className="muted">Mechanism: {escapeLine(mechanism)}. </span>}
            <span className={verified ? 'good' : (isFull || hasFailedTest) && available ? 'bad' : 'muted'}>
              {describeIsolationStatus(report)}
            </span>
          </p>
          {available && (
            <Button
              variant="quiet"
              className="small"
              disabled={testing.busy}
              onClick={() =>
                testing.run(() => call('isolation/test', { isolation: name, ...selector }).then(setTested))
              }
            >
              Run the self-test
            </Button>
          )}
        </div>
        {ISOLATIONS[name].hasProjectSettings && selector && (
          <ContainerPlace selector={selector} onChanged={onPlaceChanged} />
        )}
        {confinement?.isWhole && <p className="muted">{escapeHidden(confinement.detail)}</p>}
        {confinement?.isWhole === false && <WarningNote warning={confinement.detail} />}
        {testing.busy && (
          <Progress>
            {report.needsImage
              ? 'Putting the image on the machine first, which takes a minute or more…'
              : 'Trying the boundary from inside a new sandbox…'}
          </Progress>
        )}
        {selfTest && showsTest && !testing.busy && <Probes test={selfTest} />}
        <WarningNote warning={problem} />
        {limits.length > 0 && <Bullets items={limits} muted />}
        <ErrorNote error={testing.error} />
      </div>
    </li>
  );
}

/**
 * Lists each isolation with its status on this computer. Changing `revision` forgets the self-tests that were run here.
 */
export function IsolationList({ revision = 0, ...choosing }: ChoiceProps & { revision?: number }): ReactElement {
  const [placeChanges, countPlaceChange] = useReducer((count) => count + 1, 0);
  const { data, error } = useQuery('isolation/list', choosing.selector ?? {}, `${revision} ${placeChanges}`);
  if (!data) return error ? <ErrorNote error={error} /> : <Progress>Checking this computer…</Progress>;
  return (
    <ul className="isolations plain-list panel" aria-label="Isolations">
      {sortByStrength(data)
        .filter(({ name }) => !(choosing.isUnattended && hasFullAccess(name)))
        .map((known) => (
          <Row
            key={`${known.name} ${revision} ${placeChanges}`}
            known={known}
            onPlaceChanged={countPlaceChange}
            {...choosing}
          />
        ))}
    </ul>
  );
}
