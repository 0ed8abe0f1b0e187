import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["lib", "dist"] }, typescript.configs.recommended);
