"""The simplified defurnished mesh (SDM)."""
