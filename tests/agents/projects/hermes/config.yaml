model: {provider: custom, default: scripted, base_url: "${HARNESS_MODEL_URL}"}
security: {tirith_enabled: false}
