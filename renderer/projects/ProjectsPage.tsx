import './projects.css';
import type { ReactElement } from 'react';
import { useView } from '../app/view.ts';
import { useOverview } from '../engine/store.ts';
import { Trouble } from '../kit/Callout.tsx';
import { Capped } from '../kit/Capped.tsx';
import { Pane } from '../settings/Pane.tsx';
import { ProjectPanel } from './ProjectPanel.tsx';
import { useProjects } from './useProjects.ts';

export function ProjectsPage(): ReactElement {
  const { data, error } = useProjects();
  const task = useView((view) => view.task);
  const current = useOverview(({ tasks }) => tasks.find(({ id }) => id === task)?.project);
  const projects = (data ?? []).toSorted((a, b) => Number(b.id === current) - Number(a.id === current));
  return (
    <Pane
      title="Projects"
      about="With a starting point, a project's new tasks have their dependencies at once. Make one with a set-up script, or keep a task's sandbox from that task's menu."
    >
      <Trouble error={error} />
      {data?.length === 0 && <p className="muted">A project is listed here once a task has a folder.</p>}
      <Capped items={projects} step={10}>
        {(shown) => shown.map((project) => <ProjectPanel key={project.id} project={project} />)}
      </Capped>
    </Pane>
  );
}
