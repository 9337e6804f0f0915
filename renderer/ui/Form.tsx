import type { ComponentProps, ReactElement } from 'react';

/** A form whose submission calls `onSubmit`, and does not load a page. */
export function Form({ onSubmit, ...rest }: ComponentProps<'form'> & { onSubmit(): void }): ReactElement {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}
