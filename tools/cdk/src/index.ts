export * from "./pinned-secret";
export * from "./pinned-secrets";
export * from "./secure-string";
