// The server's response types. Cells are strings, so no 64-bit value passes through a double.

export interface Failure { cause: string; next_step: string }
export interface StepInfo { step: number; date: string | null }

export interface FileEntry { file: string; name: string; recording: boolean }
export interface Health extends FileEntry, Partial<StepInfo> {
  bytes: number;
  written: string;
  verdict: string;
  cause: string;
  next_step: string;
  game?: string;
  title: string;
  thumbnail: boolean;
  newest: boolean;
  rescuable: boolean;
}

export interface Column {
  name: string;
  type: string;
  target: string;
  numeric: boolean;
  editable: boolean;
}
export interface Table {
  name: string;
  group: string;
  rows: number;
  longest_name: number;
  bytes: number;
  columns: Column[];
}
export interface State extends StepInfo { facts: [string, string][]; tables: Table[] }

/** A reference. `row` identifies the row in `table`: an id, or a row number. */
export interface Link { text: string; name: string; table: string; row: string }
/** A very long cell is truncated to `start`. */
export type Cell = string | Link | { start: string };
/** `key` identifies the same row at another step. */
export interface Row { row: number; key: string; cells: Cell[] }

export interface Bin { label: string; count: number; filters: string[] }
export interface Entity extends Row {
  table: string;
  name: string;
  archived: boolean;
  related: { table: string; total: number; filter: string[]; rows: Row[] }[];
  pointers: { table: string; column: string; total: number; filter: string[]; rows: Link[] }[];
}

export interface Difference {
  key: string;
  label?: string;
  row_a: number | null;
  row_b: number | null;
  a?: string;
  b?: string;
}
export interface TableDifference {
  table: string;
  only_in_a: number;
  only_in_b: number;
  moved: number;
  reordered: number;
  columns: { column: string; cells: number }[];
}

export interface Timeline {
  /** All segments of the file. The other members describe the selected segment. */
  segments: { first: StepInfo; last: StepInfo }[];
  first: StepInfo;
  last: StepInfo;
  keyframes: number[];
  /** The command count of each of several equal step ranges. */
  activity: number[];
  commands: number;
  ending: Failure | null;
  /** Set if the recording has change logs. `missing` names the changes that they lack, if any. */
  history: { missing: string } | null;
  /** Why the recording cannot be replayed, so that only its keyframes and history can be shown. */
  unplayable: Failure | null;
}
export interface Command extends StepInfo {
  /** As `mka commands` lists it. An unfinished step has no outcomes. */
  line: { player: number; command: string; fields: Record<string, unknown>; outcome?: string };
}
export interface Point extends StepInfo { value: string | null; number: number | null }
export interface Change extends StepInfo { before: string | null; after: string | null; by: string }

export interface Responses {
  files: { folder: string | null; files: FileEntry[] };
  health: Health[];
  state: State;
  rows: { total: number; rows: Row[] };
  histogram: { bins: Bin[]; others: number; facts: [string, string][] };
  entity: Entity;
  search: { total: number; hits: { column: string; text: Cell; at: Link }[] };
  edits: { before: string; after: string }[];
  compare: { a: StepInfo; b: StepInfo; notes: string[]; tables: TableDifference[]; details: Difference[] };
  timeline: Timeline;
  commands: { commands: Command[]; next: number | null };
  verify: { segment: number; step: number; failure: Failure | null };
  plot: { points: Point[]; failure: Failure | null };
  trace: { more: boolean; changes: Change[]; failure: Failure | null };
  rescue: { remedy: string; place: string; reason: string }[];
}
