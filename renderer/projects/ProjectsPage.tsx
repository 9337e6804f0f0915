import { useTask } from '../engine/store.ts';
import './projects.css';
import type { ReactElement } from 'react';
import { useView } from '../app/view.ts';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { ProjectPanel } from './ProjectPanel.tsx';
import { useProjects } from './useProjects.ts';

export function ProjectsPage(): ReactElement {
  const { data, error } = useProjects();
  const task = useView((view) => view.task);
  const current = useTask(task)?.project;
  const projects = (data ?? []).toSorted((a, b) => Number(b.id === current) - Number(a.id === current));
  return (
    <SettingsPane
      title="Projects"
      about="A project's notes are given to each of its tasks. With a starting point, its new tasks have their dependencies at once. Make one with a set-up script, or keep a task's sandbox from that task's menu."
    >
      <ErrorNote error={error} />
      {data?.length === 0 && <p className="muted">A project is listed here once a task has a folder.</p>}
      <ShowMoreList items={projects} step={10}>
        {(shown) => shown.map((project) => <ProjectPanel key={project.id} project={project} />)}
      </ShowMoreList>
    </SettingsPane>
  );
}
