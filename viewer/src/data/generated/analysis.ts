// Generated from crates/analysis. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript

export type Section = { heading: string, isAlarming: boolean, blocks: Array<Block>, };

export type Block = { "kind": "line", text: string, } | { "kind": "table", columns: Array<Column>, rows: Array<Array<string>>, } | { "kind": "figures", figures: Array<Figure>, } | { "kind": "rest", count: number, table: string, };

export type Column = { title: string, isNumeric: boolean, };

export type Figure = { title: string, text: string, };

export type Cell = null | number | number | string;
